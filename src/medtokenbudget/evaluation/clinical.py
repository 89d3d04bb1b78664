"""What a journal asks of a classifier, for one method at one budget.

K seeds, R images, C classes, and W as in `bootstrap`.
"""

from collections.abc import Iterator, Mapping
from statistics import fmean

import numpy as np

from medtokenbudget.evaluation import calibration
from medtokenbudget.evaluation.classification import Floats, percent
from medtokenbudget.evaluation.truth import Record, Truth

BY_CLASS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "auroc": "AUROC",
}
FALSE_ALARMS = (0, 1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100)  # in percent
_Z = 1.959964


def intervals(probabilities: Floats, drawn: Mapping[str, Floats], truth: Truth) -> Iterator[Record]:
    """Of the overall measures, `drawn` as [K, W], and then of each class, from [K, R, C]."""
    bootstrap, labels, classes = truth.bootstrap, truth.labels, truth.classes
    for measure, values in drawn.items():
        groups = bootstrap.groups_among(True) if measure == "accuracy" else 0.0
        yield {"class": "", "measure": measure} | _within(bootstrap.estimate(values), groups)
    shares = [bootstrap.shares(labels, own.argmax(1), len(classes)) for own in probabilities]
    areas = np.array([bootstrap.auroc(labels, own) for own in probabilities])
    for index, name in enumerate(classes):
        present, called = labels == index, probabilities.argmax(-1) == index
        wholes = {
            "sensitivity": [present],
            "specificity": [~present],
            "ppv": called,
            "npv": ~called,
        }
        for measure in BY_CLASS:
            if measure == "auroc":
                found = _within(bootstrap.estimate(areas[:, index]))
            else:
                by_seed = [[counts[index] for counts in own[measure]] for own in shares]
                part, whole = np.swapaxes(by_seed, 0, 1)
                groups = fmean(map(bootstrap.groups_among, wholes[measure]))
                found = _within(bootstrap.estimate(_shares(part, whole)), groups)
            yield {"class": name, "measure": measure} | found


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


def _shares(part: Floats, whole: Floats) -> Floats:
    """[K, W]. A seed that never calls a class has no PPV for it, and is left out."""
    shares = percent(part, whole)
    defined = whole[:, 0] > 0
    return shares[defined] if defined.any() else shares


def _within(found: dict[str, float], groups: float = 0) -> Record:
    """Kept from 0 to 100. A share of so many `groups` is never surer than Wilson's interval says.

    Without that, five hits of five would be 100% in every draw.
    """
    mean, low, high = found["mean"], found["low"], found["high"]
    if groups:
        share, spread = mean / 100, _Z**2 / groups
        margin = np.sqrt(spread * (share * (1 - share) + spread / 4))
        ends = 100 * (share + spread / 2 + np.array([-margin, margin])) / (1 + spread)
        low, high = min(low, ends[0]), max(high, ends[1])
    return {"mean": mean, "low": np.clip(low, 0, 100), "high": np.clip(high, 0, 100)}
