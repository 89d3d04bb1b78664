"""Top-K and EViT (Liang et al., 2022): keeping what the class token attends to most."""

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.merging.tokens import Tokens, flat_positions, follow, inverse


def drop(tokens: Tokens, attention: Tensor, count: int, fuse: bool) -> Tokens:
    """Keep `count` patch tokens by `attention` [B, n]; `fuse` appends the others' weighted sum."""
    priority = attention.detach().clone()
    priority[:, : tokens.prefix] = torch.inf
    order = priority.argsort(dim=-1, descending=True, stable=True)
    kept = order[:, : tokens.prefix + count].sort().values
    moves, rows = inverse(kept, attention.shape[1]), flat_positions(kept, attention.shape[1])
    features, centres = (
        values.flatten(0, 1).index_select(0, rows).unflatten(0, kept.shape)
        for values in (tokens.features, tokens.centres)
    )
    if fuse:
        weights = (attention * (moves < 0)).to(features.dtype)
        features = torch.cat([features, weights[:, None] @ tokens.features], dim=1)
        centres = F.pad(centres, (0, 0, 0, 1))
    owners = None if tokens.owners is None else follow(tokens.owners, moves)
    return Tokens(features, tokens.prefix, centres, owners=owners)
