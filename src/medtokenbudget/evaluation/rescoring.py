"""The intervals at the headline budget, from the committed probabilities and the labels alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation import clinical, contrasts
from medtokenbudget.evaluation.classification import Labels
from medtokenbudget.evaluation.contrasts import Side, Sides
from medtokenbudget.evaluation.label_files import LabelFiles
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.evaluation.probabilities import ReportedSet
from medtokenbudget.evaluation.tables import COLUMNS
from medtokenbudget.evaluation.truth import Record, Truth

_FILES = ("intervals.csv", "roc.csv", "contrasts.csv", "unexplored.csv")


def rescore(
    sets: Mapping[str, ReportedSet],
    files: LabelFiles,
    budgets: Mapping[str, float],
    record: Mapping[str, Any],
) -> dict[str, pd.DataFrame]:
    """By file name. `budgets` has each method's headline, and `record` is provenance.json."""
    rows = defaultdict(list)
    for protocol, tested in sets.items():
        labels, classes = files.labels(protocol, tested.rows), files.classes(protocol)
        truth = _truth(tested, labels, classes, external=protocol in record["external"])
        explored = record["study"]["explored_groups"] if protocol == "strict" else None
        for name, row in _rows(tested, truth, explored, budgets, record["methods"]):
            rows[name].append({"protocol": protocol} | row)
    tables = {name: pd.DataFrame(rows[name], columns=COLUMNS[name]) for name in _FILES}
    # Only the training curves tell that.
    return {name: t.drop(columns="still_improving", errors="ignore") for name, t in tables.items()}


def _rows(
    tested: ReportedSet,
    truth: Truth,
    explored: int | None,
    budgets: Mapping[str, float],
    specs: Mapping[str, Any],
) -> Iterator[tuple[str, Record]]:
    sides = _sides(tested, truth, budgets)
    for method, probabilities in tested.probabilities.items():
        named = {"method": method, "budget": budgets[method]}
        for row in clinical.intervals(probabilities, sides[method][budgets[method]].drawn, truth):
            yield "intervals.csv", named | row
        for row in clinical.roc(probabilities, truth):
            yield "roc.csv", named | row
    for row in contrasts.differences(sides, specs, truth):
        yield "contrasts.csv", row
    if explored and (unexplored := truth.without_every(explored)):
        for row in contrasts.differences(_sides(tested, unexplored, budgets), specs, unexplored):
            yield "unexplored.csv", row


def _sides(tested: ReportedSet, truth: Truth, budgets: Mapping[str, float]) -> Sides:
    return {
        method: {budgets[method]: Side.of(Prediction(by_seed), truth, len(by_seed), False)}
        for method, by_seed in tested.probabilities.items()
    }


def _truth(tested: ReportedSet, labels: Labels, classes: list[str], external: bool) -> Truth:
    """Of a study that has only its reported images, and no masks."""
    none, no_rows = np.zeros(len(labels), bool), np.arange(0)
    joined = np.arange(len(classes)) if external else None
    folds = [
        Targets(labels, none, none, no_rows, no_rows, np.flatnonzero(tested.folds == fold), joined)
        for fold in np.unique(tested.folds)
    ]
    table = pd.DataFrame({"row": tested.rows, "group": tested.groups})
    truth = Truth(table, folds, none[:, None], classes)
    truth.groups = tested.groups  # as they were numbered among all of the study's images
    return truth
