"""From the tokens that are left to what a timm ViT's head, or its caller, expects.

B images, n tokens, N patches, P prefix tokens, D channels.
"""

import torch
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.methods.portable import add_at
from medtokenbudget.methods.tokens import Tokens, take_rows

# Whatever stood in for a dropped patch would change these pools' results.
_NONLINEAR_POOLS = ("max", "avgmax", "map", "prr")


def reads_prefix_only(vit: VisionTransformer) -> bool:
    return vit.global_pool == "token" and not reads_grid(vit)


def reads_grid(vit: VisionTransformer) -> bool:
    """Whether the head needs a merged token once for each of its patches."""
    if "forward_head" in vit.__dict__ or "pool" in vit.__dict__:  # a user's may read any token
        return True
    return vit.global_pool not in ("token", "avg", "max") or vit.attn_pool is not None


def head(vit: VisionTransformer, tokens: Tokens) -> Tensor:
    """The head's output for `features`, which are not built where the tokens themselves will do."""
    if reads_grid(vit):
        return vit.forward_head(features(vit, tokens))
    if vit.global_pool == "avg" and tokens.sizes is not None:
        # Scaled so that the model's plain mean becomes the size-weighted one.
        pooled = tokens.sizes[:, 0 if vit.pool_include_prefix else tokens.prefix :]
        scaled = tokens.features * (tokens.sizes / pooled.mean(1, True))[..., None]
        return vit.forward_head(scaled.to(tokens.features.dtype))
    return vit.forward_head(tokens.features)


def features(vit: VisionTransformer, tokens: Tokens) -> Tensor:
    """What the model's own `forward_head` pools rightly: the whole grid, wherever that can be."""
    if vit.global_pool in _NONLINEAR_POOLS and tokens.sizes is None:
        return tokens.features
    return spread(vit, tokens)


def spread(vit: VisionTransformer, tokens: Tokens) -> Tensor:
    """[B, P + N, D]: each patch has its token, and the patches' mean is that of the tokens.

    Merged tokens give that mean by themselves. Otherwise the dropped patches share what it lacks,
    or all patches do if none was dropped.
    """
    (positions, held), prefix = tokens.places(), tokens.prefix
    averages_prefix = vit.global_pool == "avg" and vit.pool_include_prefix and vit.attn_pool is None
    start = 0 if averages_prefix else prefix

    # How often each token ought to count in the mean, less how often it stands in the output.
    weights, total = tokens.weights[:, start:], positions.shape[1] + prefix - start
    standing = add_at(torch.zeros_like(tokens.weights), positions, held.to(weights.dtype))
    standing = torch.cat([tokens.weights[:, :prefix], standing[:, prefix:]], dim=1)[:, start:]
    short = total * weights / weights.sum(1, keepdim=True) - standing
    lacking = (short[..., None] * tokens.features[:, start:]).sum(1, keepdim=True)

    dropped = (~held).to(weights.dtype)
    sharing = dropped + (dropped.sum(1, keepdim=True) == 0)
    shares = (sharing / sharing.sum(1, keepdim=True))[..., None]
    patches = take_rows(tokens.features, positions) * held[..., None] + shares * lacking
    return torch.cat([tokens.features[:, :prefix], patches.to(tokens.features.dtype)], dim=1)
