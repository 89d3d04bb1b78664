"""The table of measures. A new line here reaches every method and result file that it can."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget.evaluation import calibration, classification, preservation
from medtokenbudget.evaluation.bootstrap import PERCENT, Limits, over_classes
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.predictions import Array, Prediction
from medtokenbudget.evaluation.truth import Truth


@dataclass(frozen=True)
class Measure:
    heading: str
    reads: str  # of a `Prediction`; a method that lacks this lacks the measure
    of: Callable[[Array, Truth], float]  # from one seed's array
    drawn: Callable[[Array, Truth], Floats] | None = None  # under the bootstrap, for intervals
    decimals: int = 1
    limits: Limits = PERCENT

    def by_seed(self, prediction: Prediction, truth: Truth, seeds: int) -> Floats:
        arrays = getattr(prediction, self.reads)
        values = np.nan if arrays is None else [self.of(array, truth) for array in arrays]
        return np.broadcast_to(np.array(values, float), seeds)


def _of_classes(heading: str, name: str, drawn: Callable[..., Floats] | None = None) -> Measure:
    def of(probabilities: Array, truth: Truth) -> float:
        return classification.overall(truth.confusion(probabilities), truth.averaged)[name]

    return Measure(heading, "probabilities", of, drawn)


def _drawn_accuracy(probabilities: Array, truth: Truth) -> Floats:
    return truth.bootstrap.ratio(probabilities.argmax(1) == truth.labels, 1)


def _drawn_f1(probabilities: Array, truth: Truth) -> Floats:
    by_class = truth.bootstrap.f1(truth.labels, probabilities.argmax(1), len(truth.classes))
    return over_classes(by_class[truth.averaged])


def _of_lesion(heading: str, name: str, **traits: Any) -> Measure:
    def of(kept: Array, truth: Truth) -> float:
        return preservation.retention_metrics(kept[truth.masked], truth.lesion[truth.masked])[name]

    return Measure(heading, "kept", of, **traits)


def _by_image(
    heading: str,
    reads: str,
    of: Callable[..., Floats],
    given: str = "",
    decimals: int = 1,
    limits: Limits = PERCENT,
) -> Measure:
    """A mean over the images for which `of` is not NaN. It may be `given` a field of `Truth`."""

    def drawn(array: Array, truth: Truth) -> Floats:
        known = [getattr(truth, given)] if given else []
        # A study of fine-tuned models alone has no unreduced model's attention.
        values = np.full(len(array), np.nan) if known and known[0] is None else of(array, *known)
        if given == "lesion":
            values = np.where(truth.masked, values, np.nan)
        return truth.bootstrap.mean(values, limits)

    return Measure(heading, reads, lambda *both: drawn(*both)[0, 0], drawn, decimals, limits)


def _drawn_retention(kept: Array, truth: Truth) -> Floats:
    return truth.bootstrap.ratio((kept & truth.lesion).sum(1), truth.lesion.sum(1))


def _auroc(probabilities: Array, truth: Truth) -> float:
    return pd.Series(classification.auroc(truth.labels, probabilities)).mean()


def _drawn_auroc(probabilities: Array, truth: Truth) -> Floats:
    return over_classes(truth.bootstrap.auroc(truth.labels, probabilities))


def _loss(heading: str, by_image: Callable[..., Floats], blunder: float, most: float) -> Measure:
    """A `blunder` is the loss of an answer that is sure and wrong."""

    def drawn(probabilities: Array, truth: Truth) -> Floats:
        losses = by_image(truth.labels, probabilities)
        return truth.bootstrap.mean(losses, (0, max(blunder, losses.max())))

    def of(probabilities: Array, truth: Truth) -> float:
        return by_image(truth.labels, probabilities).mean(dtype=float)

    return Measure(heading, "probabilities", of, drawn, 3, limits=(0, most))


def _calibration_error(probabilities: Array, truth: Truth) -> float:
    """It has no interval: resampling biases it upwards."""
    return calibration.calibration_error(truth.labels, probabilities)


MEASURES = {
    "accuracy": _of_classes("Accuracy", "accuracy", _drawn_accuracy),
    "macro_f1": _of_classes("Macro F1", "macro_f1", _drawn_f1),
    "balanced_accuracy": _of_classes("Bal. accuracy", "balanced_accuracy"),
    "retention": _of_lesion("Retention", "retention", drawn=_drawn_retention),
    "precision": _of_lesion("Precision", "precision"),
    "enrichment": _of_lesion("Enrichment", "enrichment"),
    "retention_of_oracle": _of_lesion("Of oracle", "retention_of_oracle"),
    "auroc": Measure("AUROC", "probabilities", _auroc, _drawn_auroc),
    "gflops": Measure("GFLOPs", "gflops", lambda count, _: float(count), None, 2),
    "spread": _by_image("Spread", "merged", preservation.spread, decimals=3, limits=(0, 1)),
    "connectedness": _by_image("Connected", "merged", preservation.connectedness),
    "attention_agreement": _by_image(
        "Attention agr.",
        "merged_attention",
        preservation.attention_agreement,
        "attention",
        2,
        (-1, 1),
    ),
    "salient_resolution": _by_image(
        "Salient res.", "merged", preservation.salient_resolution, "attention"
    ),
    "lesion_share": _by_image("Lesion share", "owners", preservation.lesion_share, "lesion"),
    "lesion_purity": _by_image("Lesion purity", "merged", preservation.lesion_purity, "lesion"),
    "brier": _loss("Brier", calibration.brier, blunder=2, most=2),
    "log_loss": _loss("Log-loss", calibration.log_loss, blunder=np.log(1000), most=np.inf),
    "ece": Measure("ECE", "probabilities", _calibration_error),
}


def draws_of(prediction: Prediction, truth: Truth) -> dict[str, Floats]:
    """Each measure that has an interval, under the bootstrap: [seeds or 1, 3, draws]."""
    return {
        name: np.array([measure.drawn(array, truth) for array in arrays])
        for name, measure in MEASURES.items()
        if measure.drawn and (arrays := getattr(prediction, measure.reads)) is not None
    }
