"""From pixels to a backbone's input."""

from timm.models import VisionTransformer
from torch import Tensor


def normalise(pixels: Tensor, model: VisionTransformer) -> Tensor:
    """uint8 [B, H, W, 3] to fp32 [B, 3, H, W], by the checkpoint's mean and std."""
    scaled = pixels / 255
    mean, std = (scaled.new_tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))  # type: ignore[index]
    return ((scaled - mean) / std).permute(0, 3, 1, 2)
