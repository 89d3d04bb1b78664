"""All that is said of one trained model on one test set, as a table. R images, C classes."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from medtokenbudget.evaluation import clinical
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.frontier import SCORES
from medtokenbudget.evaluation.measures import MEASURES, draws_of
from medtokenbudget.evaluation.predictions import Array, Prediction
from medtokenbudget.evaluation.subgroups import CALLED, PREDICTED, Subgroup, columns_of, subgroups
from medtokenbudget.evaluation.threshold import Threshold
from medtokenbudget.evaluation.truth import Record, Truth

COLUMNS = ["by", "level", "images", "class", "positives", "measure", "mean", "low", "high"]
AT_THRESHOLD = "sensitivity", "specificity", "ppv", "npv"  # as measures, after `flagged_`
_EDGES = 0, 20, 40, 60, 80, 100


class Assessor:
    """Of one test set. Its classes go by the names that they have in the study."""

    def __init__(self, truth: Truth, classes: list[str]) -> None:
        self.truth, self.classes = truth, classes
        self.names = truth.targets.names(classes)
        columns = {by: column for by, column in columns_of(truth).items() if by != "class"}
        self.whole = Subgroup("", "", np.ones(len(truth.labels), bool), truth)
        self.groups = subgroups(truth, columns)

    def table(self, probabilities: Floats, threshold: Threshold | None) -> pd.DataFrame:
        """From the model's own [R, C]. `positives` counts the images of a row's class."""
        labels, joined = self.truth.labels, self.truth.targets.as_labelled(probabilities)
        name, risk, event, flagged = "", joined.max(1), joined.argmax(1) == labels, None
        if threshold:  # then calibration is of its class, and not of the most probable one
            index = self.classes.index(threshold.positive)
            label = self.truth.targets.labels_of(len(self.classes))[index]
            name, risk, event = self.names[label], joined[:, label], labels == label
            flagged = probabilities[:, index] >= threshold.probability
        bins = [f"{low} to {high}%" for low, high in pairwise(_EDGES)]
        by_risk = pd.Categorical.from_codes(np.digitize(100 * risk, _EDGES[1:-1]), bins)

        rows = [{"images": len(labels)} | row for row in self._overall(joined)]
        for group in [self.whole, *self.groups, *subgroups(self.truth, {PREDICTED: by_risk})]:
            if not group.truth:
                continue
            key = {"by": group.by, "level": group.level, "images": group.members.sum()}
            if group.by not in ("", PREDICTED):
                found = group.estimates(Prediction(joined[None]))
                rows += [key | {"measure": measure} | estimate for measure, estimate in found]
            key |= {"class": name, "positives": event[group.members].sum() if name else None}
            found = _of_event(group.truth, group.members, risk, event, flagged)
            rows += [key | {"measure": measure} | estimate for measure, estimate in found]
        table = pd.DataFrame(rows, columns=COLUMNS).astype({"positives": "Int64"})
        return table.fillna(dict.fromkeys(["by", "level", "class"], ""))

    def leads(self, probabilities: Floats, unreduced: Floats) -> pd.DataFrame:
        """Rows of the same kind: the model less the unreduced one, on the same images."""
        joined = map(self.truth.targets.as_labelled, (probabilities, unreduced))
        ours, theirs = (draws_of(Prediction(found[None]), self.truth) for found in joined)
        rows = [
            {"images": len(probabilities), "measure": f"{name}_lead"}
            | self.truth.bootstrap.estimate(ours[name], less=theirs[name])
            for name in SCORES
        ]
        return pd.DataFrame(rows).drop(columns="p")

    def _overall(self, probabilities: Floats) -> Iterator[Record]:
        truth, confusion = self.truth, self.truth.confusion(probabilities)
        counts = zip(self.names, confusion.sum(1), strict=True)
        of_class = [{"class": name, "positives": count} for name, count in counts]
        renamed: Mapping[str, Record] = dict(zip(truth.classes, of_class, strict=True))
        drawn = draws_of(Prediction(probabilities[None]), truth)
        for row in clinical.intervals(probabilities[None], drawn, truth):
            yield row | renamed.get(row["class"], {})
        for name, measure in MEASURES.items():
            if measure.reads == "probabilities" and not measure.drawn:
                yield {"measure": name, "mean": measure.of(probabilities, truth)}
        for true, called in np.argwhere(confusion):
            cell = {"by": CALLED, "level": self.names[called], "images": confusion[:, called].sum()}
            yield cell | of_class[true] | {"measure": "count", "mean": confusion[true, called]}


def _of_event(
    truth: Truth, members: Array, risk: Floats, event: Array, flagged: Array | None
) -> Iterator[tuple[str, dict[str, float]]]:
    """How often it is expected and observed, and how well the flags find it. All are [R]."""
    bootstrap, event = truth.bootstrap, event[members]
    yield "expected", {"mean": 100 * risk[members].mean(dtype=float)}
    yield "observed", bootstrap.estimate(bootstrap.ratio(event, 1)[None])
    if flagged is not None:
        shares = bootstrap.shares(event.astype(int), flagged[members].astype(int), 2)
        for name in AT_THRESHOLD:
            yield f"flagged_{name}", bootstrap.estimate(shares[name][1:])
