"""Shrinking the image, so that it has fewer patches."""

import copy
import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from timm.layers import Format
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.methods.base import Before
from medtokenbudget.methods.tokens import Tokens


class Downscale(Before):
    def embed(self, vit: VisionTransformer, images: Tensor, keep: float) -> Tokens:
        grid = vit.patch_embed.dynamic_feat_size(images.shape[-2:])
        rows, columns = (max(1, round(side * math.sqrt(keep))) for side in grid)
        if (rows, columns) == grid:
            return super().embed(vit, images, keep)
        height, width = vit.patch_embed.patch_size
        size = rows * height, columns * width
        small = F.interpolate(images.float(), size, mode="bilinear", antialias=True).to(images)
        tokens = super().embed(_any_size(vit), small, keep)
        # A patch belongs to the coarse patch that holds its centre.
        y, x = (
            (2 * torch.arange(fine, device=images.device) + 1) * coarse // (2 * fine)
            for fine, coarse in zip(grid, (rows, columns), strict=True)
        )
        owners = tokens.prefix + (y[:, None] * columns + x).flatten()
        return replace(tokens, owners=owners.expand(len(images), -1))


def _any_size(model: VisionTransformer) -> VisionTransformer:
    """A view of the model, sharing its weights, in timm's mode that resamples positions."""
    view, embed = copy.copy(model), copy.copy(model.patch_embed)
    embed.strict_img_size, embed.flatten, embed.output_fmt = False, False, Format.NHWC
    view._modules = model._modules | {"patch_embed": embed}
    view.dynamic_img_size = True  # type: ignore[misc]
    return view
