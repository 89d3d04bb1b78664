"""One method at one budget, by class. R reported images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from medtokenbudget.evaluation import classification
from medtokenbudget.evaluation.classification import Floats, percent
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.evaluation.truth import Record, Truth


def of_seed(prediction: Prediction, truth: Truth, seed: int) -> list[Record]:
    """Of the seed at that position. The other tables are means over seeds."""
    table = pd.DataFrame({"class": truth.classes, "retention": np.nan})
    if prediction.kept is not None:
        kept, lesion = prediction.kept[seed % len(prediction.kept)], truth.lesion
        hits = np.bincount(truth.labels, (kept & lesion).sum(1), len(table))
        table["retention"] = percent(hits, np.bincount(truth.labels, lesion.sum(1), len(table)))
    if prediction.probabilities is not None:
        confusion = truth.confusion(probabilities := prediction.probabilities[seed])
        table["sensitivity"] = classification.sensitivity(confusion)
        table["specificity"] = classification.specificity(confusion)
        table["auroc"] = classification.auroc(truth.labels, probabilities)
        table[[f"as_{name}" for name in truth.classes]] = confusion
    return table.to_dict("records")


def recall(prediction: Prediction, truth: Truth) -> Iterator[Record]:
    if (correct := _correct(prediction, truth)) is not None:
        by_class = pd.Series(100 * correct.mean(0)).groupby(truth.labels).mean()
        for label, share in by_class.items():
            yield {"class": truth.classes[label], "recall": share}


def leakage(prediction: Prediction, truth: Truth) -> Iterator[Record]:
    """Recall on lesions that training has seen, less that on the others."""
    seen, ratio = truth.seen, truth.bootstrap.ratio
    if (correct := _correct(prediction, truth)) is None or not seen.any():
        return
    for label, name in enumerate(truth.classes):
        sides = [(truth.labels == label) & side for side in (seen, ~seen)]
        known, new = (np.array([ratio(own * side, side) for own in correct]) for side in sides)
        record = {"class": name, "seen": sides[0].sum(), "unseen": sides[1].sum()}
        record |= {"recall_seen": known[:, 0, 0].mean(), "recall_unseen": new[:, 0, 0].mean()}
        yield record | truth.bootstrap.estimate(known, less=new)


def _correct(prediction: Prediction, truth: Truth) -> Floats | None:
    """[seeds, R]: whether each image is classified correctly."""
    if prediction.probabilities is None:
        return None
    return prediction.probabilities.argmax(-1) == truth.labels
