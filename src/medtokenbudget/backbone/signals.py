"""Per-patch signals that need no training. B images, N patches, D channels."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Neighbours = Literal["raster", "grid"]


def attention_entropy(attention: Tensor) -> Tensor:
    """How focused each patch's attention is: [B, N, N], not renormalised, to [B, N]."""
    return 1 - torch.special.entr(attention).sum(-1) / math.log(attention.shape[-1])


def over_largest(values: Tensor) -> Tensor:
    """[B, N] scaled so that each image's largest is 1."""
    return values / values.amax(-1, keepdim=True).clamp_min(torch.finfo(values.dtype).tiny)


def local_contrast(tokens: Tensor, neighbours: Neighbours) -> Tensor:
    """Mean cosine distance to the neighbours that exist: [B, N, D] to [B, N].

    `raster` takes the previous and next token, across row ends; `grid` the four adjacent patches.
    """
    batch, patches, width = tokens.shape
    rows = 1 if neighbours == "raster" else math.isqrt(patches)
    unit = F.normalize(tokens, dim=-1).reshape(batch, rows, -1, width)
    across = 1 - (unit[:, :, 1:] * unit[:, :, :-1]).sum(-1)
    down = 1 - (unit[:, 1:] * unit[:, :-1]).sum(-1)
    count = _sum_at_patches(torch.ones_like(across), torch.ones_like(down))
    return (_sum_at_patches(across, down) / count).flatten(1)


def _sum_at_patches(across: Tensor, down: Tensor) -> Tensor:
    """Add each edge's value to the two patches that it joins."""
    sideways = F.pad(across, (1, 0)) + F.pad(across, (0, 1))
    return sideways + F.pad(down, (0, 0, 1, 0)) + F.pad(down, (0, 0, 0, 1))
