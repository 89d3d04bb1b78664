"""Reading DINOv2 and ViT checkpoints saved by transformers, without that library."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.errors import UserError

# Applied in order, each to the result of those before it.
_RENAMES = (
    ("embeddings.cls_token", "cls_token"),
    ("embeddings.position_embeddings", "pos_embed"),
    ("embeddings.patch_embeddings.projection", "patch_embed.proj"),
    ("encoder.layer.", "blocks."),
    ("attention.attention.", "attn."),
    ("attention.output.dense", "attn.proj"),
    ("intermediate.dense", "mlp.fc1"),
    ("output.dense", "mlp.fc2"),
    ("layer_scale1.lambda1", "ls1.gamma"),
    ("layer_scale2.lambda1", "ls2.gamma"),
    ("layernorm_before", "norm1"),
    ("layernorm_after", "norm2"),
    ("layernorm", "norm"),
    ("classifier", "head"),
)
_UNUSED = ("embeddings.mask_token", "pooler.")
_SUPPORTED: dict[str, list[Any]] = {
    "model_type": ["dinov2", "vit"],
    "hidden_act": ["gelu"],
    "use_swiglu_ffn": [None, False],
}


def load_transformers_checkpoint(
    folder: Path, config: dict[str, Any], img_size: int | tuple[int, int] | None
) -> VisionTransformer:
    for key, values in _SUPPORTED.items():
        if config.get(key) not in values:
            raise UserError(f"Checkpoints with {key} = {config.get(key)} are not supported.")
    weights = _timm_weights(load_file(folder / "model.safetensors"))
    width = config["hidden_size"]
    model = VisionTransformer(
        img_size=img_size or config["image_size"],
        patch_size=config["patch_size"],
        in_chans=config["num_channels"],
        num_classes=len(weights.get("head.bias", ())),
        embed_dim=width,
        depth=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        mlp_ratio=len(weights["blocks.0.mlp.fc1.bias"]) / width,
        qkv_bias="blocks.0.attn.qkv.bias" in weights,
        init_values=1.0 if "blocks.0.ls1.gamma" in weights else None,
        norm_layer=partial(nn.LayerNorm, eps=config["layer_norm_eps"]),
        weight_init="skip",
    )
    grid = list(model.patch_embed.grid_size)
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], grid)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise UserError(f"The weights in {folder} do not fit a timm ViT: {error}") from error
    model.pretrained_cfg = {  # type: ignore[assignment]
        "input_size": (config["num_channels"], *model.patch_embed.img_size),
        **_normalisation(folder / "preprocessor_config.json"),
    }
    return model


def _timm_weights(original: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {}
    for key, tensor in original.items():
        name = key.removeprefix("vit.").removeprefix("dinov2.")
        if not name.startswith(_UNUSED):
            for old, new in _RENAMES:
                name = name.replace(old, new)
            weights[name] = tensor.float()
    for name in [name for name in weights if ".query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(parts)
    return weights


def _normalisation(path: Path) -> dict[str, tuple[float, ...]]:
    if not path.exists():
        raise UserError(f"{path} is missing, so the normalisation of images is unknown.")
    preprocessor = json.loads(path.read_text(encoding="utf-8"))
    if not preprocessor.get("do_normalize", True):
        return {"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)}
    return {"mean": tuple(preprocessor["image_mean"]), "std": tuple(preprocessor["image_std"])}
