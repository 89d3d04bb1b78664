"""What a journal asks of a classifier, for one method at one budget.

K seeds, R images, C classes, and W as in `bootstrap`.
"""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from medtokenbudget.evaluation import calibration
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.truth import Record, Truth

BY_CLASS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "auroc": "AUROC",
}
FALSE_ALARMS = (0, 1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100)  # in percent


def intervals(probabilities: Floats, drawn: Mapping[str, Floats], truth: Truth) -> Iterator[Record]:
    """Of the overall measures, `drawn` as [K, 3, W], and then of each class, from [K, R, C]."""
    bootstrap, labels, classes = truth.bootstrap, truth.labels, truth.classes

    def row(name: str, measure: str, found: Mapping[str, float]) -> Record:
        return {"class": name, "measure": measure} | {n: found[n] for n in ("mean", "low", "high")}

    for measure, values in drawn.items():
        yield row("", measure, bootstrap.estimate(values, limits=MEASURES[measure].limits))
    by_seed = [
        bootstrap.shares(labels, own.argmax(1), len(classes))
        | {"auroc": bootstrap.auroc(labels, own)}
        for own in probabilities
    ]
    for (index, name), measure in product(enumerate(classes), BY_CLASS):
        values = np.array([shares[measure][index] for shares in by_seed])
        defined = ~np.isnan(values[:, 0, 0])  # a seed that never calls a class has no PPV for it
        yield row(name, measure, bootstrap.estimate(values[defined] if defined.any() else values))


def roc(probabilities: Floats, truth: Truth) -> Iterator[Record]:
    """Each class's best sensitivity within each share of false alarms, as a mean over seeds."""
    for label, name in enumerate(truth.classes):
        own, scores = truth.labels == label, probabilities[..., label]
        if own.any() and not own.all():
            others = np.pad(-np.sort(-scores[:, ~own]), ((0, 0), (0, 1)), constant_values=-1)
            for share in FALSE_ALARMS:
                threshold = others[:, int(share * (~own).sum() // 100), None]
                found = 100 * (scores[:, own] > threshold).mean()
                yield {"class": name, "specificity": 100.0 - share, "sensitivity": found}


def reliability(probabilities: Floats, truth: Truth) -> Iterator[Record]:
    """The bins that hold an image. `images` is a mean over seeds, and the rest is in percent."""
    counts = np.mean([calibration.reliability(truth.labels, own) for own in probabilities], axis=0)
    for number, (images, expected, right) in enumerate(counts.T, 1):
        if images:
            shares = {"confidence": 100 * expected / images, "accuracy": 100 * right / images}
            yield {"bin": number, "images": images} | shares


def carrier(gaps: Floats, classes: list[str]) -> str:
    """The class without which the mean of `gaps` [C] in F1 would be under half, if there is one."""
    defined = ~np.isnan(gaps)
    gaps, names = gaps[defined], np.array(classes)[defined]
    if len(gaps) < 2 or not (mean := gaps.mean()):
        return ""
    left = (gaps.sum() - gaps) / (len(gaps) - 1) / mean
    return str(names[left.argmin()]) if left.min() < 0.5 else ""
