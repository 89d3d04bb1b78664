"""An operating point: the probability of one class from which an image is flagged."""

import math
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ConfigDict, Field

from medtokenbudget.errors import UserError

CONFIDENCE = 0.9  # that the sensitivity on new images is at least the promised one


class Threshold(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, frozen=True)

    positive: str = Field(validation_alias="class", serialization_alias="class")
    sensitivity: float  # that was asked for
    promised: float  # the same or, with too few validation images, less
    probability: float
    by_runtime: dict[str, float] = {}  # each one's `probability`

    def in_runtime(self, runtime: str) -> "Threshold":
        return self.model_copy(update={"probability": self.by_runtime[runtime], "by_runtime": {}})

    def describe(self) -> str:
        text = f"It flags {self.positive} from a probability of {self.probability:.3g}. "
        text += f"The validation images promise a sensitivity of {_share(self.promised)} there"
        if self.promised < self.sensitivity:
            return f"{text}, and are too few for the {_share(self.sensitivity)} that was asked for."
        return f"{text}."


def lowest_flagged(scores: Sequence[float], sensitivity: float) -> float:
    """From the class's probability in independent images that have it.

    It is the k-th lowest, for the largest k that keeps the promise. If none does, all are flagged.
    """
    from scipy.special import bdtrc  # dry runs import this module

    # The k-th lowest misses no more than allowed if k or more lie in that lowest share.
    keeping = bdtrc(range(len(scores)), len(scores), 1 - sensitivity) >= CONFIDENCE
    # A few sure cases must not set a threshold that finds less than the most probable class does.
    lowest = sorted(scores)[keeping.sum() - 1] if keeping.any() else min(*scores, 0.5)
    return float(f"{0.999 * lowest:.4g}")  # a little lower, so that no rounding loses that image


def promised(groups: int, sensitivity: float) -> float:
    return min(sensitivity, (1 - CONFIDENCE) ** (1 / groups))


def shortfall(positive: str, sensitivity: float, validation_groups: Mapping[str, int]) -> str:
    """A warning if there are too few with the class to keep the promise."""
    if positive not in validation_groups:
        classes = ", ".join(validation_groups)
        raise UserError(f"There is no class {positive} to flag. The classes are {classes}.")
    if not (groups := validation_groups[positive]):
        raise UserError(f"No validation image has the class {positive}, so it has no threshold.")
    if (most := promised(groups, sensitivity)) == sensitivity:
        return ""
    needed = math.ceil(math.log(1 - CONFIDENCE, sensitivity))
    return (
        f"Warning: a sensitivity of {_share(sensitivity)} needs {needed:,} lesions or patients "
        f"with {positive} among the validation images, and there are {groups}. The threshold will "
        f"flag them all, which promises {_share(most)} at most."
    )


def _share(value: float) -> str:
    """Rounded down, so that no more is promised than holds."""
    return f"{math.floor(round(1000 * value, 6)) / 10:g}%"
