"""How budget, rate and validation change over training. No torch."""

from dataclasses import dataclass

from medtokenbudget.methods.budgets import half_cosine


@dataclass(frozen=True)
class Schedule:
    budgets: tuple[tuple[float, ...], ...]  # for each epoch, those that a batch draws from
    cosine_decay: bool
    validation_budget: float
    validate_every: int = 1
    min_gain: float = 0.0  # points of accuracy that a new checkpoint must exceed the best by
    patience: int | None = None  # epochs without a new checkpoint before training stops
    by_log_loss: bool = False  # whether that picks the checkpoint, and not accuracy
    min_steps: int = 0  # in all epochs together
    class_weighting: float = 0.0

    @property
    def epochs(self) -> int:
        return len(self.budgets)

    def rate_factor(self, epoch: int) -> float:
        return half_cosine(epoch / self.epochs) if self.cosine_decay else 1.0

    def validates(self, epoch: int) -> bool:
        return epoch % self.validate_every == 0 or epoch == self.epochs - 1
