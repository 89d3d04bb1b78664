"""Bipartite token merging (Bolya et al., 2023), with Spatial-ToMe's two priors."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.methods.tokens import Attended, Tokens, flat_positions, follow, inverse


@dataclass(frozen=True)
class Priors:
    """With both weights at zero, this is ToMe."""

    sigma: float = 0.2
    spatial_weight: float = 0.0
    attention_weight: float = 0.0
    attention_from: float = 0.0  # the share of the depth before which attention is not heeded


@dataclass(frozen=True)
class Merge:
    """Decided once, then applied alike to features, centres, sizes and owners."""

    survivors: Tensor  # [B, n - r]: old positions, in the new order
    sources: Tensor  # [B, r]: old positions
    targets: Tensor  # [B, r]: the new position that each source joins


@torch.no_grad()
def choose_merge(tokens: Tokens, attended: Attended, r: int, priors: Priors) -> Merge:
    """Each even position picks its best odd one, and the `r` best of those pairs merge."""
    batch, length, _ = tokens.features.shape
    positions = torch.arange(length, device=tokens.features.device).expand(batch, -1)
    even = slice(tokens.prefix + tokens.prefix % 2, None, 2)
    odd = slice(tokens.prefix + 1 - tokens.prefix % 2, None, 2)
    with torch.autocast(positions.device.type, enabled=False):  # bf16 would tie the scores
        best, partner = _pair_scores(tokens, attended, even, odd, priors).max(-1)
    order = best.argsort(dim=-1, descending=True, stable=True)
    ranked, set_b = positions[:, even].gather(1, order), positions[:, odd]
    unmerged = ranked[:, r:].sort().values
    return Merge(
        survivors=torch.cat([positions[:, : tokens.prefix], unmerged, set_b], dim=1),
        sources=ranked[:, :r],
        targets=partner.gather(1, order[:, :r]) + (tokens.prefix + unmerged.shape[1]),
    )


def apply_merge(tokens: Tokens, merge: Merge) -> Tokens:
    length, sizes = tokens.features.shape[1], tokens.weights
    added = sizes.gather(1, merge.sources)
    sizes = sizes.gather(1, merge.survivors).scatter_add_(1, merge.targets, added)
    shares = (added / sizes.gather(1, merge.targets)).view(-1, 1)
    survivors, sources = (flat_positions(old, length) for old in (merge.survivors, merge.sources))
    targets = flat_positions(merge.targets, sizes.shape[1])

    def weighted_mean(values: Tensor) -> Tensor:
        # Each source pulls its target towards itself, so only 2r rows need arithmetic.
        rows = values.flatten(0, 1)
        merged = rows.index_select(0, survivors)
        pull = (rows.index_select(0, sources) - merged.index_select(0, targets)) * shares
        return merged.index_add_(0, targets, pull.to(merged.dtype)).unflatten(0, sizes.shape)

    owners = tokens.owners
    if owners is not None:
        moves = inverse(merge.survivors, length).scatter(1, merge.sources, merge.targets)
        owners = follow(owners, moves)
    features, centres = weighted_mean(tokens.features), weighted_mean(tokens.centres)
    return Tokens(features, tokens.prefix, centres, sizes, owners)


def _pair_scores(tokens: Tokens, attended: Attended, a: slice, b: slice, priors: Priors) -> Tensor:
    """[B, size of A, size of B]"""
    unit = F.normalize(attended.keys.transpose(1, 2).float().sum(2), dim=-1)
    scores = unit[:, a] @ unit[:, b].mT
    if priors.spatial_weight:
        ys, xs = tokens.centres.movedim(-1, 0)
        y, x = (axis[:, a, None] - axis[:, None, b].contiguous() for axis in (ys, xs))
        closeness = y.mul_(y).addcmul_(x, x).mul_(-0.5 / priors.sigma**2).exp_()
        scores.add_(closeness, alpha=priors.spatial_weight)  # the constant term ranks nothing
    if priors.attention_weight:
        salience = attended.class_attention() / tokens.weights
        salience /= salience[:, tokens.prefix :].amax(1, keepdim=True).clamp_min(1e-30)
        scores.sub_(salience[:, a, None] + salience[:, None, b], alpha=priors.attention_weight / 2)
    return scores
