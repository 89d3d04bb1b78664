"""ToMe, and with priors Spatial-ToMe: which blocks merge, and how many pairs."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from timm.models import VisionTransformer

from medtokenbudget.errors import UserError
from medtokenbudget.methods.base import Cut, Inside, need_class_token
from medtokenbudget.methods.inside.matching import Priors, apply_merge, choose_merge
from medtokenbudget.methods.tokens import Attended, Tokens


class Tome(Inside):
    def __init__(
        self,
        vit: VisionTransformer,
        r: int | None = None,
        blocks: Iterable[int] | None = None,
        **priors: float,
    ) -> None:
        """Given `r`, each of `blocks` merges that many pairs, whatever `keep` is."""
        super().__init__(vit)
        every = range(len(vit.blocks))
        self.r, self.priors = r, Priors(**priors)
        self.blocks = sorted(set(every if blocks is None else blocks))
        if r is not None and not (r >= 0 and r % 1 == 0):
            raise UserError(f"r must be a whole number, 0 or more, not {r}.")
        if not self.blocks or not set(self.blocks) <= set(every):
            raise UserError(f"blocks must name some of 0 to {every[-1]}.")
        if self.priors.sigma <= 0 or not all(0 <= value < math.inf for value in priors.values()):
            raise UserError("sigma must be above 0, and the weights 0 or more.")
        if self.priors.attention_from >= 1:
            raise UserError("attention_from is a share of the depth, and must be below 1.")
        if self.priors.attention_weight:
            need_class_token(vit, "attention_weight")
        if vit.global_pool not in ("token", "avg", "max"):
            raise UserError(f"Tokens cannot be weighed by size in {vit.global_pool!r} pooling.")

    def cuts(self, depth: int, patches: int, keep: float) -> dict[int, Cut]:
        merges = (
            merges_to_keep(keep, patches, len(self.blocks))
            if self.r is None
            else merges_at_rate(int(self.r), patches, len(self.blocks))
        )
        early, heeded = (
            replace(self.priors, attention_weight=0.0),
            self.priors.attention_from * depth,
        )
        return {
            block: partial(_merge, r, early if block < heeded else self.priors)
            for block, r in zip(self.blocks, merges, strict=True)
            if r
        }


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


def merges_at_rate(r: int, patches: int, blocks: int) -> list[int]:
    merges = []
    for _ in range(blocks):
        merges.append(min(r, patches // 2))
        patches -= merges[-1]
    return merges
