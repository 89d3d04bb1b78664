"""Bipartite token merging (Bolya et al., 2023), with Spatial-ToMe's two priors."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.merging.tokens import Attended, Tokens, flat_positions, inverse, take


@dataclass(frozen=True)
class Priors:
    """With both weights at zero, this is ToMe."""

    sigma: float = 0.2
    spatial_weight: float = 0.0
    attention_weight: float = 0.0


@dataclass(frozen=True)
class Merge:
    """Decided once, then applied alike to features, centres, sizes and owners."""

    survivors: Tensor  # [B, n - r]: old positions, in the new order
    sources: Tensor  # [B, r]: old positions
    targets: Tensor  # [B, r]: the old position that each source joins


@torch.no_grad()
def choose_merge(tokens: Tokens, attended: Attended, r: int, priors: Priors) -> Merge:
    """Each even position picks its best odd one, and the `r` best of those pairs merge."""
    positions = torch.arange(tokens.features.shape[1], device=tokens.features.device)
    even = slice(tokens.prefix + tokens.prefix % 2, None, 2)
    odd = slice(tokens.prefix + 1 - tokens.prefix % 2, None, 2)
    with torch.autocast(positions.device.type, enabled=False):  # bf16 would tie the scores
        best, partner = _pair_scores(tokens, attended, even, odd, priors).max(-1)
    order = best.argsort(dim=-1, descending=True, stable=True)
    prefix, set_b = (positions[part].expand(len(order), -1) for part in (slice(tokens.prefix), odd))
    unmerged = positions[even][order[:, r:].sort().values]
    return Merge(
        survivors=torch.cat([prefix, unmerged, set_b], dim=1),
        sources=positions[even][order[:, :r]],
        targets=positions[odd][partner.gather(1, order[:, :r])],
    )


def apply_merge(tokens: Tokens, merge: Merge) -> Tokens:
    sizes = torch.ones_like(tokens.centres[..., 0]) if tokens.sizes is None else tokens.sizes
    moves = inverse(merge.survivors, sizes.shape[1])
    landings = moves.gather(1, merge.targets)
    added = sizes.gather(1, merge.sources)
    new_sizes = sizes.gather(1, merge.survivors).scatter_add(1, landings, added)
    shares = (added / new_sizes.gather(1, landings))[..., None]
    rows = flat_positions(landings, new_sizes.shape[1])

    def weighted_mean(values: Tensor) -> Tensor:
        # Each source pulls its target towards itself, so only 2r rows need arithmetic.
        pull = (take(values, merge.sources) - take(values, merge.targets)) * shares
        merged = take(values, merge.survivors)
        merged.flatten(0, 1).index_add_(0, rows, pull.flatten(0, 1).to(values.dtype))
        return merged

    owners = tokens.owners_after(moves.scatter(1, merge.sources, landings))
    features, centres = weighted_mean(tokens.features), weighted_mean(tokens.centres)
    return Tokens(features, tokens.prefix, owners, centres, new_sizes)


def _pair_scores(tokens: Tokens, attended: Attended, a: slice, b: slice, priors: Priors) -> Tensor:
    """[B, size of A, size of B]"""
    unit = F.normalize(attended.keys.float().sum(1), dim=-1)
    scores = unit[:, a] @ unit[:, b].mT
    if priors.spatial_weight:
        y, x = (axis[:, a, None] - axis[:, None, b] for axis in tokens.centres.unbind(-1))
        closeness = y.square_().addcmul_(x, x).mul_(-0.5 / priors.sigma**2).exp_()
        scores.add_(closeness.sub_(1), alpha=priors.spatial_weight)
    if priors.attention_weight:
        salience = attended.class_attention() / (1 if tokens.sizes is None else tokens.sizes)
        salience /= salience[:, tokens.prefix :].amax(1, keepdim=True).clamp_min(1e-30)
        scores.sub_(salience[:, a, None] + salience[:, None, b], alpha=priors.attention_weight / 2)
    return scores
