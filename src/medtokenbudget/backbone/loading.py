"""Loading a pretrained Vision Transformer as a timm model, and giving it its input."""

import json
from pathlib import Path

import timm
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.backbone.transformers_format import load_transformers_checkpoint
from medtokenbudget.errors import UserError

CHECKPOINT_FILES = ["config.json", "preprocessor_config.json", "model.safetensors"]
_VIT_MODULES = ["vision_transformer", "vision_transformer_hybrid", "deit"]


def load_backbone(
    name: str | Path, img_size: int | tuple[int, int] | None = None, *, revision: str | None = None
) -> VisionTransformer:
    """Load pretrained weights into a timm `VisionTransformer`, in evaluation mode.

    `name` is a timm name, a Hugging Face repository or a local folder, the last two in timm's or
    transformers' format (DINOv2, ViT). Position embeddings are resampled to `img_size`, which
    defaults to the checkpoint's. `model.pretrained_cfg` has the checkpoint's `mean` and `std`.
    """
    folder = find_checkpoint(name, revision)
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if "architecture" not in config:
        return load_transformers_checkpoint(folder, config, img_size).eval()
    if not timm.models.is_model_in_modules(config["architecture"], _VIT_MODULES):
        raise UserError(f"{name} is a {config['architecture']}, not a timm VisionTransformer.")
    size = {} if img_size is None else {"img_size": img_size}
    model = timm.create_model(f"local-dir:{folder}", pretrained=True, **size)  # type: ignore[arg-type]
    if not isinstance(model, VisionTransformer):
        raise UserError(f"{name} is a {type(model).__name__}, not a timm VisionTransformer.")
    return model.eval()


def normalise(pixels: Tensor, model: VisionTransformer) -> Tensor:
    """uint8 [B, H, W, 3] to fp32 [B, 3, H, W], by the checkpoint's mean and std."""
    scaled = pixels / 255
    mean, std = (scaled.new_tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))  # type: ignore[index]
    return ((scaled - mean) / std).permute(0, 3, 1, 2)


def find_checkpoint(name: str | Path, revision: str | None = None) -> Path:
    """The folder that holds a checkpoint's files, fetched from the hub if need be."""
    folder = Path(name)
    if not folder.is_dir():
        repository = _repository(str(name))
        try:
            path = snapshot_download(repository, revision=revision, allow_patterns=CHECKPOINT_FILES)
        except (OSError, HFValidationError) as error:
            raise UserError(
                f"{name} is not a local folder, and fetching it from the hub failed: {error}"
            ) from error
        folder = Path(path)
    for required in ("config.json", "model.safetensors"):
        if not (folder / required).exists():
            raise UserError(f"The checkpoint {name} has no {required}.")
    return folder


def _repository(name: str) -> str:
    if "/" in name or not timm.is_model(name):
        return name.removeprefix("hf-hub:")
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise UserError(f"timm has no weights named {name}.") from error
    if config is None or not config.hf_hub_id:
        raise UserError(f"timm has no weights on the hub for {name}.")
    return config.hf_hub_id
