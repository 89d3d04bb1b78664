"""Differences between methods on the same images, with intervals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from medtokenbudget.evaluation import classification
from medtokenbudget.evaluation.bootstrap import ESTIMATE
from medtokenbudget.evaluation.classification import Floats, mean_where_defined
from medtokenbudget.evaluation.clinical import carrier
from medtokenbudget.evaluation.measures import draws_of
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.evaluation.truth import Record, Truth
from medtokenbudget.methods.spec import Spec

COMPARISON = ["method", "against", "budget", "measure"]
COLUMNS = ["protocol", *COMPARISON, *ESTIMATE, "seeds", "still_improving", "carried_by", "stage"]


@dataclass(frozen=True)
class Side:
    """One method at one budget."""

    drawn: dict[str, Floats]  # by measure, under the bootstrap
    f1: Floats | None  # by class, as means over seeds
    seeds: int
    still_improving: bool  # of any training behind it

    @classmethod
    def of(cls, prediction: Prediction, truth: Truth, seeds: int, still_improving: bool) -> "Side":
        f1 = None
        if prediction.probabilities is not None:
            by_seed = [classification.f1(truth.confusion(own)) for own in prediction.probabilities]
            f1 = mean_where_defined(np.array(by_seed))[truth.averaged]
        return cls(draws_of(prediction, truth), f1, seeds, still_improving)


Sides = dict[str, dict[float, Side]]  # by method and budget


def differences(sides: Sides, specs: Mapping[str, Spec], truth: Truth) -> Iterator[Record]:
    """Each method less each of its rivals. Those of LATS are all others after the backbone."""
    for method, by_budget in sides.items():
        spec = specs[method]
        rivals = [n for n in sides if specs[n].after] if spec.role == "lats" else spec.rivals
        rivals = [name for name in rivals if name in sides and name != method]
        for (budget, ours), against in product(by_budget.items(), rivals):
            theirs = sides[against][1 if specs[against].role == "reference" else budget]
            pair = {"method": method, "against": against, "budget": budget, "stage": spec.stage}
            yield from (pair | row for row in _between(ours, theirs, truth))


def _between(ours: Side, theirs: Side, truth: Truth) -> Iterator[Record]:
    training = {
        "seeds": ours.seeds,
        "still_improving": ours.still_improving or theirs.still_improving,
    }
    for name in [name for name in ours.drawn if name in theirs.drawn]:
        gap = truth.bootstrap.estimate(ours.drawn[name], less=theirs.drawn[name])
        if pd.notna(gap["mean"]):
            row: Record = {"measure": name} | gap | training
            clear = name == "macro_f1" and row["low"] * row["high"] > 0  # noise has carriers too
            if clear and ours.f1 is not None and theirs.f1 is not None:
                names = [truth.classes[label] for label in truth.averaged]
                row["carried_by"] = carrier(ours.f1 - theirs.f1, names)
            yield row
