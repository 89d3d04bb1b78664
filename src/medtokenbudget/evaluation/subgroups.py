"""Results by subgroup: the user's columns, and our own strata. R reported images, N patches."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medtokenbudget.data.reading.subgroups import thirds
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.evaluation.truth import Record, Truth

THIRDS = {"size": ("small", "medium", "large"), "distance": ("central", "between", "peripheral")}
PREDICTED, CALLED = "predicted", "called"  # by bin of probability, and by the class named
OURS = "class", "seen", *THIRDS, PREDICTED, CALLED
HEADLINE = "retention", "accuracy", "macro_f1", "auroc"
COLUMNS = [f"{name}{end}" for name in HEADLINE for end in ("", "_low", "_high")]


class Subgroup(NamedTuple):
    by: str
    level: str
    members: NDArray[np.bool_]  # [R]
    truth: Truth | None  # of those alone, if there are any

    def estimates(self, prediction: Prediction) -> Iterator[tuple[str, dict[str, float]]]:
        """Of the headline measures that these images and the method have."""
        if not (truth := self.truth):
            return
        several = len(truth.averaged) > 1
        defined = {"retention": truth.lesion.any(), "macro_f1": several, "auroc": several}
        for name in (name for name in HEADLINE if defined.get(name, True)):
            measure = MEASURES[name]
            if measure.drawn and (arrays := getattr(prediction, measure.reads)) is not None:
                drawn = np.array([measure.drawn(array[self.members], truth) for array in arrays])
                yield name, truth.bootstrap.estimate(drawn)


def subgroups(truth: Truth, columns: Mapping[str, pd.Categorical]) -> list[Subgroup]:
    """Each level of each of the `columns` [R]."""
    found = []
    for by, column in columns.items():
        for level in column.categories:
            rows = np.asarray(column == level)
            found.append(Subgroup(by, level, rows, truth.among(rows) if rows.any() else None))
    return found


def columns_of(truth: Truth) -> dict[str, pd.Categorical]:
    """The user's, and ours: lesions by class, size and distance, and whether training saw them."""
    ours = {}
    if (shown := truth.lesion.any(1)).any():
        ours["class"] = pd.Categorical.from_codes(np.where(shown, truth.labels, -1), truth.classes)
        for by, values in lesion_geometry(truth.lesion).items():
            ours[by] = thirds(values, THIRDS[by])
    if truth.seen.any():
        ours["seen"] = pd.Categorical.from_codes(truth.seen.astype(int), ["no", "yes"])
    given = truth.subgroups.items()
    return {f"{by} (column)" if by in OURS else by: column for by, column in given} | ours


def lesion_geometry(lesion: NDArray[np.bool_]) -> dict[str, Floats]:
    """The patches of [R, N] lesions, and their distance from the centre. NaN if empty."""
    side, size = math.isqrt(lesion.shape[1]), np.where(lesion.any(1), lesion.sum(1), np.nan)
    axes = np.indices((side, side)).reshape(2, 1, -1) - (side - 1) / 2
    y, x = (axes * lesion).sum(-1) / size
    return {"size": size, "distance": np.hypot(y, x)}


def strata(prediction: Prediction, groups: list[Subgroup]) -> Iterator[Record]:
    for group in groups:
        row = {"by": group.by, "level": group.level, "images": group.members.sum()}
        for name, found in group.estimates(prediction):
            row |= {name: found["mean"], f"{name}_low": found["low"], f"{name}_high": found["high"]}
        yield row
