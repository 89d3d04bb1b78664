"""Token budgets, and how budget, rate and validation change over training. No torch."""

import math
from dataclasses import dataclass

MIN_TOKENS = 16


def token_count(budget: float, patches: int) -> int:
    # Rounded first, or 0.29 * 100 would floor to 28.
    return min(patches, max(MIN_TOKENS, math.floor(round(budget * patches, 9))))


@dataclass(frozen=True)
class Optimiser:
    lr: float
    weight_decay: float
    batch_size: int
    max_gradient_norm: float


@dataclass(frozen=True)
class Schedule:
    budgets: tuple[tuple[float, ...], ...]  # for each epoch, those that a batch draws from
    cosine_decay: bool
    validation_budget: float
    validate_every: int = 1
    min_gain: float = 0.0  # points of accuracy that a new checkpoint must exceed the best by
    patience: int | None = None  # epochs without a new checkpoint before training stops

    @property
    def epochs(self) -> int:
        return len(self.budgets)

    def rate_factor(self, epoch: int) -> float:
        return half_cosine(epoch / self.epochs) if self.cosine_decay else 1.0

    def validates(self, epoch: int) -> bool:
        return epoch % self.validate_every == 0 or epoch == self.epochs - 1


def half_cosine(progress: float) -> float:
    """From 1 at progress 0 to 0 at progress 1 and beyond."""
    return (1 + math.cos(math.pi * min(progress, 1.0))) / 2
