"""How many tokens each block removes."""

import math
from collections.abc import Sequence

from medtokenbudget.errors import UserError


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


def dropping_blocks(depth: int) -> Sequence[int]:
    return [depth * quarter // 4 for quarter in (1, 2, 3)]


def left_after_drop(keep: float, tokens: int) -> int:
    """Three such drops leave about `keep`."""
    return math.ceil(round(keep ** (1 / 3) * tokens, 9))
