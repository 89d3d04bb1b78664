"""Top-K and EViT (Liang et al., 2022): keeping what the class token attends to most."""

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.merging.tokens import Tokens, inverse, take


def drop(tokens: Tokens, attention: Tensor, count: int, fuse: bool) -> Tokens:
    """Keep `count` patch tokens by `attention` [B, n]; `fuse` appends the others' weighted sum."""
    priority = attention.detach().clone()
    priority[:, : tokens.prefix] = torch.inf
    order = priority.argsort(dim=-1, descending=True, stable=True)
    kept = order[:, : tokens.prefix + count].sort().values
    moves = inverse(kept, attention.shape[1])
    features, centres = take(tokens.features, kept), take(tokens.centres, kept)
    if fuse:
        weights = (attention * (moves < 0)).to(features.dtype)
        features = torch.cat([features, weights[:, None] @ tokens.features], dim=1)
        centres = F.pad(centres, (0, 0, 0, 1))
    return Tokens(features, tokens.prefix, tokens.owners_after(moves), centres)
