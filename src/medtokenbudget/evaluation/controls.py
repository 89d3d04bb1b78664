"""A closer look at the methods after the backbone: by lesion, by class, and with intervals.

Every figure is a mean over seeds. R reported images, N patches, C classes.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medtokenbudget.evaluation.bootstrap import ESTIMATE, estimate
from medtokenbudget.evaluation.claims import BUDGET, SMALL_BUDGET
from medtokenbudget.evaluation.classification import Floats, percent
from medtokenbudget.evaluation.predictions import Prediction, StoredRun
from medtokenbudget.evaluation.study import Record, Truth

_KEYS = ["protocol", "method", "budget"]
_COLUMNS = {
    "contrasts.csv": ["protocol", "method", "against", "budget", "measure", *ESTIMATE],
    "strata.csv": [*_KEYS, "by", "level", "images", "retention"],
    "recall.csv": [*_KEYS, "class", "recall"],
    "leakage.csv": [*_KEYS, "class", "seen", "unseen", "recall_seen", "recall_unseen", *ESTIMATE],
}
THIRDS = {"size": ("small", "medium", "large"), "distance": ("central", "between", "peripheral")}


def evaluate_controls(
    runs: Sequence[StoredRun], truths: dict[str, Truth], headline: float
) -> dict[str, pd.DataFrame]:
    """Tables by file name."""
    records: dict[str, list[Record]] = {name: [] for name in _COLUMNS}
    drawn: dict[tuple[str, str, float], dict[str, Floats]] = {}
    by_method = defaultdict(list)
    for run in runs:
        by_method[run.protocol, run.method].append(run)
    for (protocol, method), own in by_method.items():
        truth = truths[protocol]
        seeds = [run.read(patches=truth.lesion.shape[1]) for run in own]
        for budget in seeds[0]:
            predictions = [seed[budget] for seed in seeds]
            found = {"recall.csv": _recall(predictions, truth)}
            if budget == headline:
                found["strata.csv"] = _strata(predictions, truth)
                found["leakage.csv"] = _leakage(predictions, truth)
            key = {"protocol": protocol, "method": method, "budget": budget}
            for name, rows in found.items():
                records[name] += [key | row for row in rows]
            if budget in (headline, BUDGET, SMALL_BUDGET):
                drawn[protocol, method, budget] = _drawn(predictions, truth)
    records["contrasts.csv"] = list(_contrasts(drawn))
    return {name: pd.DataFrame(rows, columns=_COLUMNS[name]) for name, rows in records.items()}


def lesion_geometry(lesion: NDArray[np.bool_]) -> dict[str, Floats]:
    """The patches of [R, N] lesions, none empty, and their centroids' distance from the centre."""
    side, size = math.isqrt(lesion.shape[1]), lesion.sum(1)
    axes = np.indices((side, side)).reshape(2, 1, -1) - (side - 1) / 2
    y, x = (axes * lesion).sum(-1) / size
    return {"size": size, "distance": np.hypot(y, x)}


def _drawn(predictions: list[Prediction], truth: Truth) -> dict[str, Floats]:
    found: dict[str, Floats] = {}
    if predictions[0].probabilities is not None:
        found |= truth.drawn_scores(np.array([p.probabilities for p in predictions]))
    if (kept := _kept_lesion(predictions, truth)) is not None:
        found["retention"] = truth.bootstrap.ratio(kept, truth.reported_lesion.sum(1))
    return found


def _contrasts(drawn: dict[tuple[str, str, float], dict[str, Floats]]) -> Iterator[Record]:
    for (protocol, against, budget), theirs in drawn.items():
        ours = drawn.get((protocol, "lats", budget), {}) if against != "lats" else {}
        pair = {"protocol": protocol, "method": "lats", "against": against, "budget": budget}
        for measure in filter(theirs.__contains__, ours):
            yield pair | {"measure": measure} | estimate(ours[measure] - theirs[measure])


def _strata(predictions: list[Prediction], truth: Truth) -> Iterator[Record]:
    """Retention by class, and by thirds of the lesions' size and distance from the centre."""
    if (kept := _kept_lesion(predictions, truth)) is None:
        return
    shown = truth.reported_lesion.any(1)
    kept, geometry = kept[shown], lesion_geometry(truth.reported_lesion[shown])
    levels = {"class": (truth.classes, truth.reported_labels[shown])}
    for by, names in THIRDS.items():
        # By value, so that equal lesions fall in the same third.
        cuts = np.quantile(geometry[by], [1 / 3, 2 / 3])
        levels[by] = list(names), np.searchsorted(cuts, geometry[by])
    for by, (labels, level) in levels.items():
        for index, name in enumerate(labels):
            own = level == index
            retention = float(percent(kept[own].sum(), geometry["size"][own].sum()))
            yield {"by": by, "level": name, "images": own.sum(), "retention": retention}


def _recall(predictions: list[Prediction], truth: Truth) -> Iterator[Record]:
    if (correct := _correct(predictions, truth)) is not None:
        by_class = pd.Series(100 * correct).groupby(truth.reported_labels).mean()
        for label, recall in by_class.items():
            yield {"class": truth.classes[label], "recall": recall}


def _leakage(predictions: list[Prediction], truth: Truth) -> Iterator[Record]:
    """Recall on lesions that training has seen, less that on the others."""
    seen = truth.seen[truth.targets.reported]
    if (correct := _correct(predictions, truth)) is None or not seen.any():
        return
    for label, name in enumerate(truth.classes):
        sides = [(truth.reported_labels == label) & side for side in (seen, ~seen)]
        known, new = (truth.bootstrap.ratio(correct * side, side) for side in sides)
        record = {"class": name, "seen": sides[0].sum(), "unseen": sides[1].sum()}
        yield record | {"recall_seen": known[0], "recall_unseen": new[0]} | estimate(known - new)


def _correct(predictions: list[Prediction], truth: Truth) -> Floats | None:
    """[R]: the share of the seeds that classify each image correctly."""
    if predictions[0].probabilities is None:
        return None
    classes = np.array([p.probabilities for p in predictions]).argmax(-1)
    return (classes == truth.reported_labels).mean(0)


def _kept_lesion(predictions: list[Prediction], truth: Truth) -> Floats | None:
    """[R]: the lesion patches kept."""
    if predictions[0].kept is None or not truth.reported_lesion.any():
        return None
    return (np.array([p.kept for p in predictions]) & truth.reported_lesion).sum(-1).mean(0)
