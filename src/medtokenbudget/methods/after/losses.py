"""LATS's auxiliary losses. B images, N patches."""

import torch.nn.functional as F
from torch import Tensor


def mask_loss(logits: Tensor, lesion: Tensor, has_mask: Tensor) -> Tensor:
    """Binary cross-entropy of [B, N] logits over the images that have a mask; 0 if none has."""
    per_image = F.binary_cross_entropy_with_logits(logits, lesion, reduction="none").mean(-1)
    return (per_image * has_mask).sum() / has_mask.sum().clamp_min(1)


def diversity_loss(scores: Tensor) -> Tensor:
    """Mean cosine between the [B, N] score maps of different images; 0 for a single image."""
    unit = F.normalize(scores, dim=-1)
    pairs = len(scores) * (len(scores) - 1)
    return (unit.sum(0).square().sum() - unit.square().sum()) / max(pairs, 1)
