"""Shrinking the image, so that it has fewer patches."""

import math
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import PatchEmbed
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.methods.base import Before
from medtokenbudget.methods.hooks import call_as
from medtokenbudget.methods.portable import exportable_resizing
from medtokenbudget.methods.tokens import Tokens


class Downscale(Before):
    def embed(self, vit: VisionTransformer, images: Tensor, keep: float) -> Tokens:
        grid = vit.patch_embed.dynamic_feat_size((int(images.shape[2]), int(images.shape[3])))
        rows, columns = (max(1, round(side * math.sqrt(keep))) for side in grid)
        if (rows, columns) == grid:
            return super().embed(vit, images, keep)
        tokens = shrunken(vit, images, (rows, columns))
        owners = tokens.prefix + coarse_owners(grid, (rows, columns), images.device)
        return replace(tokens, owners=owners.expand(images.shape[0], -1))


def shrunken(vit: VisionTransformer, images: Tensor, grid: tuple[int, int]) -> Tokens:
    """The first block's input for whole images, resized to that grid of patches."""
    height, width = vit.patch_embed.patch_size
    size = grid[0] * height, grid[1] * width
    with exportable_resizing():
        small = F.interpolate(images.float(), size, mode="bilinear", antialias=True).to(images)
        return _embed_any_size(vit, small, grid)


def coarse_owners(fine: tuple[int, int], coarse: tuple[int, int], device: torch.device) -> Tensor:
    """For each patch of the `fine` grid, the one of the `coarse` grid that holds its centre."""
    y, x = (
        (2 * torch.arange(many, device=device) + 1) * few // (2 * many)
        for many, few in zip(fine, coarse, strict=True)
    )
    return (y[:, None] * coarse[1] + x).flatten()


def _embed_any_size(vit: VisionTransformer, images: Tensor, grid: tuple[int, int]) -> Tokens:
    """By timm's own code, in its mode that resamples positions."""
    lenient: Any = _Altered(vit.patch_embed, strict_img_size=False)
    patches, _ = call_as(vit.patch_embed, lambda x: (PatchEmbed.forward(lenient, x), None), images)
    resampling: Any = _Altered(vit, dynamic_img_size=True)
    placed = type(vit)._pos_embed(resampling, patches.reshape(-1, *grid, patches.shape[-1]))
    return Tokens.from_grid(vit.norm_pre(vit.patch_drop(placed)), grid)


class _Altered:
    """Reads as the module would with other settings, and leaves it as it is."""

    def __init__(self, module: nn.Module, **settings: Any) -> None:
        self._module, self._settings = module, settings

    def __getattr__(self, name: str) -> Any:
        return self._settings[name] if name in self._settings else getattr(self._module, name)
