"""Loading a pretrained Vision Transformer as a timm model, and giving it its input."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.backbone.finding import find_checkpoint
from medtokenbudget.backbone.timm_format import load_timm_checkpoint
from medtokenbudget.backbone.transformers_format import load_transformers_checkpoint
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


def load_backbone(
    name: str | Path,
    img_size: int | tuple[int, int] | None = None,
    *,
    revision: str | None = None,
    **arguments: Any,
) -> VisionTransformer:
    """Load pretrained weights into a timm `VisionTransformer`, in evaluation mode.

    `name` is a timm name, a Hugging Face repository, a local folder or a local file of weights.
    A repository or folder is in timm's format or, for DINOv2 and ViT, in transformers'. Position
    embeddings are resampled to `img_size`, which defaults to the checkpoint's.

    `arguments` are those of `timm.create_model`, and three more. `architecture` is the timm name
    that weights without a config need. `mean` and `std` replace the checkpoint's normalisation,
    which is in `model.pretrained_cfg`.
    """
    found = find_checkpoint(name, revision)
    return load_checkpoint(replace(found, arguments=found.arguments | arguments), img_size)


def load_checkpoint(
    checkpoint: Checkpoint, img_size: int | tuple[int, int] | None
) -> VisionTransformer:
    if img_size is not None:
        checkpoint = replace(checkpoint, arguments=checkpoint.arguments | {"img_size": img_size})
    named = {*checkpoint.settings(), *checkpoint.arguments}
    by_transformers = "model_type" in named and not named & {"architecture", "model_name"}
    notes: list[str] = []
    model = (load_transformers_checkpoint if by_transformers else load_timm_checkpoint)(
        checkpoint, notes
    )
    for note in [] if checkpoint.pinned else notes:  # a study gave them when it pinned the files
        log.warning("Note: %s", note)
    return model.eval()


def keep_blocks(model: VisionTransformer, blocks: int | None) -> VisionTransformer:
    """Drop all but the first `blocks` from `model` itself. None keeps all."""
    if blocks and blocks > len(model.blocks):
        raise UserError(f"blocks is {blocks}, but the backbone has only {len(model.blocks)}.")
    model.blocks = model.blocks[:blocks]
    return model


def normalise(pixels: Tensor, model: Any) -> Tensor:
    """uint8 [B, H, W, 3] to fp32 [B, 3, H, W], by the checkpoint's mean and std."""
    # By whole rows of pixels: broadcasting over an axis of three is several times slower.
    scaled, width = pixels.flatten(2) / 255, pixels.shape[2]
    mean, std = (scaled.new_tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))
    return ((scaled - mean.repeat(width)) / std.repeat(width)).view_as(pixels).permute(0, 3, 1, 2)
