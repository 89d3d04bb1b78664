"""Token counts, and the curve along which budgets and rates fall. No torch."""

import math
from collections.abc import Iterable

MIN_TOKENS = 16


def token_count(budget: float, patches: int) -> int:
    # Rounded first, or 0.29 * 100 would floor to 28.
    return min(patches, max(MIN_TOKENS, math.floor(round(budget * patches, 9))))


def nearest(budgets: Iterable[float], budget: float) -> float:
    """Where a method is shown: adding a `keep` would run the backbone, which `budget` must not."""
    return min(budgets, key=lambda own: round(abs(own - budget), 9), default=1.0)


def half_cosine(progress: float) -> float:
    """From 1 at progress 0 to 0 at progress 1 and beyond."""
    return (1 + math.cos(math.pi * min(progress, 1.0))) / 2
