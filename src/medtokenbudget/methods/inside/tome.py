"""ToMe, which is bipartite token merging (Bolya et al., 2023), and Spatial-ToMe's two priors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import torch
import torch.nn.functional as F
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.errors import UserError
from medtokenbudget.methods.base import Cut, Inside
from medtokenbudget.methods.portable import (
    add_at,
    add_rows_,
    all_rows,
    descending_order,
    without_autocast,
)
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


class Tome(Inside):
    def __init__(
        self,
        vit: VisionTransformer,
        r: int | Iterable[int] | None = None,
        blocks: Iterable[int] | None = None,
        **priors: float,
    ) -> None:
        """Given `r`, each of `blocks` merges that many pairs, or its own of a list."""
        super().__init__(vit)
        every = range(len(vit.blocks))
        self.blocks = sorted(set(every if blocks is None else blocks))
        if not self.blocks or not set(self.blocks) <= set(every):
            raise UserError(f"blocks must name some of 0 to {every[-1]}.")
        self.r: Any = None
        self.priors, self._has_class_token = Priors(), vit.cls_token is not None
        for name, value in {"r": r, **priors}.items():
            self.set_option(name, value)

    def set_option(self, name: str, value: Any) -> None:
        if name == "r":
            self.r = None if value is None else _checked_r(value, len(self.blocks))
            return
        priors = replace(self.priors, **{name: value})
        if priors.sigma <= 0 or not 0 <= value < math.inf:
            raise UserError("sigma must be above 0, and the weights 0 or more.")
        if priors.attention_from >= 1:
            raise UserError("attention_from is a share of the depth, and must be below 1.")
        if priors.attention_weight and not self._has_class_token:
            raise UserError("attention_weight needs a class token, and this model has none.")
        self.priors = priors

    def cuts(self, depth: int, patches: int, keep: float) -> dict[int, Cut]:
        if self.r is None:
            merges = merges_to_keep(keep, patches, len(self.blocks))
        else:
            merges = merges_at_rate(self.r, patches, len(self.blocks))
        early = replace(self.priors, attention_weight=0.0)
        heeded_from = self.priors.attention_from * depth
        return {
            block: partial(_merge, r, early if block < heeded_from else self.priors)
            for block, r in zip(self.blocks, merges, strict=True)
            if r
        }


def _checked_r(r: Any, blocks: int) -> int | list[int]:
    r = r.tolist() if hasattr(r, "tolist") else r  # of NumPy or torch
    counts = [*r] if (listed := isinstance(r, Iterable)) else [r] * blocks
    if len(counts) != blocks or not all(
        isinstance(n, Real) and n % 1 == 0 and not n < 0 for n in counts
    ):
        raise UserError(
            f"r must be a whole number, 0 or more, or a list of {blocks} of them, not {r}."
        )
    return [*map(int, counts)] if listed else int(r)


def _merge(r: int, priors: Priors, tokens: Tokens, attended: Attended) -> Tokens:
    return apply_merge(tokens, choose_merge(tokens, attended, r, priors))


def merges_to_keep(keep: float, patches: int, blocks: int) -> list[int]:
    """As equal as can be. Remainders, and what a late block may not merge, go to earlier ones."""
    left, merges = max(1, round(keep * patches)), []
    for earlier in reversed(range(blocks)):
        # A block merges at most half of its tokens, so at most as many as it leaves.
        merges.append(min((patches - left) // (earlier + 1), left))
        left += merges[-1]
    if left < patches:
        raise UserError(
            f"keep={keep} is out of reach: each of {blocks} blocks can merge only half."
        )
    return merges[::-1]


def merges_at_rate(r: int | list[int], patches: int, blocks: int) -> list[int]:
    merges = []
    for wanted in r if isinstance(r, list) else [r] * blocks:
        merges.append(min(int(wanted), patches // 2))
        patches -= merges[-1]
    return merges


@torch.no_grad()
def choose_merge(tokens: Tokens, attended: Attended, r: int, priors: Priors) -> Merge:
    """Each even position picks its best odd one, and the `r` best of those pairs merge."""
    batch, length, _ = tokens.features.shape
    positions = torch.arange(length, device=tokens.features.device).expand(batch, -1)
    even = slice(tokens.prefix + tokens.prefix % 2, None, 2)
    odd = slice(tokens.prefix + 1 - tokens.prefix % 2, None, 2)
    with without_autocast(positions.device):  # bf16 would tie the scores
        best, partner = _pair_scores(tokens, attended, even, odd, priors).max(-1)
    order = descending_order(best)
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
    sizes = add_at(sizes.gather(1, merge.survivors), merge.targets, added)
    shares = (added / sizes.gather(1, merge.targets)).view(-1, 1)
    survivors, sources = (flat_positions(old, length) for old in (merge.survivors, merge.sources))
    targets = flat_positions(merge.targets, sizes.shape[1])

    def weighted_mean(values: Tensor) -> Tensor:
        # Each source pulls its target towards itself, so only 2r rows need arithmetic.
        rows = all_rows(values)
        merged = rows.index_select(0, survivors)
        pull = (rows.index_select(0, sources) - merged.index_select(0, targets)) * shares
        merged = add_rows_(merged, targets, pull.to(merged.dtype), int(sizes.shape[1]))
        return merged.view(-1, sizes.shape[1], values.shape[2])

    owners = tokens.owners
    if owners is not None:
        moves = inverse(merge.survivors, length).scatter(1, merge.sources, merge.targets)
        owners = follow(owners, moves)
    features, centres = weighted_mean(tokens.features), weighted_mean(tokens.centres)
    return Tokens(features, tokens.prefix, centres, sizes, owners)


def _pair_scores(tokens: Tokens, attended: Attended, a: slice, b: slice, priors: Priors) -> Tensor:
    """[B, size of A, size of B]"""
    unit = F.normalize(attended.keys.transpose(1, 2).float().sum(2), dim=-1)
    scores = unit[:, a].bmm(unit[:, b].transpose(1, 2))
    if priors.spatial_weight:
        ys, xs = tokens.centres.unbind(2)
        y, x = (axis[:, a, None] - axis[:, None, b].contiguous() for axis in (ys, xs))
        closeness = y.mul_(y).addcmul_(x, x).mul_(-0.5 / priors.sigma**2).exp_()
        scores.add_(closeness, alpha=priors.spatial_weight)  # the constant term ranks nothing
    if priors.attention_weight:
        salience = attended.class_attention() / tokens.weights
        salience /= salience[:, tokens.prefix :].amax(1, keepdim=True).clamp_min(1e-30)
        scores.sub_(salience[:, a, None] + salience[:, None, b], alpha=priors.attention_weight / 2)
    return scores
