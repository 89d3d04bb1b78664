"""A study's result tables, from its runs' predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation import classification
from medtokenbudget.evaluation.bootstrap import Bootstrap
from medtokenbudget.evaluation.predictions import Prediction, StoredRun
from medtokenbudget.evaluation.retention import retention_metrics
from medtokenbudget.evaluation.statistics import MEASURES
from medtokenbudget.spreadsheets import read_csv

Record = dict[str, Any]


@dataclass(frozen=True)
class Truth:
    """What is known of every image, under one protocol."""

    manifest: pd.DataFrame
    targets: Targets
    lesion: NDArray[np.bool_]  # [rows, N]
    classes: list[str]

    @classmethod
    def load(
        cls, manifest: Path, protocol: str, lesion: NDArray[np.bool_], classes: list[str]
    ) -> Self:
        targets = Targets.load(manifest / f"{protocol}.safetensors")
        return cls(read_csv(manifest / f"{protocol}.csv"), targets, lesion, classes)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        """Of the reported images."""
        return Bootstrap(self.manifest["group"].to_numpy()[self.targets.reported])

    @cached_property
    def reported_labels(self) -> classification.Labels:
        return self.targets.labels[self.targets.reported]

    @cached_property
    def reported_lesion(self) -> NDArray[np.bool_]:
        """[R, N]; empty where an image has no mask."""
        return (self.lesion & self.targets.has_mask[:, None])[self.targets.reported]

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        """[rows]: whether the image's lesion, patient or file is in training."""
        groups = self.manifest["group"]
        return groups.isin(groups.iloc[self.targets.train]).to_numpy()

    def drawn_scores(self, probabilities: NDArray[np.float32]) -> dict[str, classification.Floats]:
        """The bootstrap's accuracy and macro F1, from [seeds, R, C]."""
        return self.bootstrap.scores(
            self.reported_labels, probabilities.argmax(-1), len(self.classes)
        )

    def retention(self, prediction: Prediction, label: int | None = None) -> dict[str, float]:
        chosen = self.targets.has_mask[prediction.rows]
        if label is not None:
            chosen &= self.targets.labels[prediction.rows] == label
        if prediction.kept is None or not chosen.any():
            return {}
        return retention_metrics(prediction.kept[chosen], self.lesion[prediction.rows[chosen]])


def evaluate_study(
    runs: Sequence[StoredRun],
    truths: dict[str, Truth],
    headline: float,
    inside: dict[str, classification.Labels] | None = None,
) -> dict[str, pd.DataFrame]:
    """Tables by file name. `inside` adds other methods' predicted classes to those of `strict`."""
    metrics, by_class = [], []
    predicted = {
        protocol: {
            "protocol": protocol,
            "row": truth.manifest["row"].to_numpy()[truth.targets.reported],
        }
        for protocol, truth in truths.items()
    }
    for run in runs:
        truth = truths[run.protocol]
        predictions = run.read(patches=truth.lesion.shape[1])
        name = {"protocol": run.protocol, "method": run.method, "seed": run.seed}
        metrics += [name | {"budget": b} | measure(p, truth) for b, p in predictions.items()]
        name["budget"] = headline
        by_class += [name | record for record in _by_class(predictions[headline], truth)]
        if (probabilities := predictions[headline].probabilities) is not None:
            predicted[run.protocol][f"{run.method}/{run.seed}"] = probabilities.argmax(1)
    if inside:
        predicted["strict"] |= inside
    keys = ["protocol", "method", "seed", "budget"]
    return {
        "metrics.csv": pd.DataFrame(metrics, columns=[*keys, *MEASURES]),
        "classes.csv": pd.DataFrame(by_class, columns=None if by_class else [*keys, "class"]),
        "predictions.csv": pd.concat(map(pd.DataFrame, predicted.values())).convert_dtypes(),
        "counts.csv": pd.DataFrame(r for p, truth in truths.items() for r in _counts(p, truth)),
        "lesions.csv": pd.DataFrame(_lesion_sizes(p, truth) for p, truth in truths.items()),
    }


def measure(prediction: Prediction, truth: Truth) -> dict[str, float]:
    measures = truth.retention(prediction)
    if prediction.probabilities is not None:
        labels = truth.targets.labels[prediction.rows]
        predicted = prediction.probabilities.argmax(1)
        confusion = classification.confusion_matrix(labels, predicted, len(truth.classes))
        measures |= classification.overall(confusion)
        measures["auroc"] = pd.Series(classification.auroc(labels, prediction.probabilities)).mean()
    return measures


def _by_class(prediction: Prediction, truth: Truth) -> list[Record]:
    table = pd.DataFrame({"class": truth.classes})
    table["retention"] = [
        truth.retention(prediction, c).get("retention", np.nan) for c in table.index
    ]
    if prediction.probabilities is not None:
        labels = truth.targets.labels[prediction.rows]
        predicted = prediction.probabilities.argmax(1)
        confusion = classification.confusion_matrix(labels, predicted, len(truth.classes))
        table["sensitivity"] = classification.sensitivity(confusion)
        table["specificity"] = classification.specificity(confusion)
        table["auroc"] = classification.auroc(labels, prediction.probabilities)
        table[[f"as_{name}" for name in truth.classes]] = confusion
    return table.to_dict("records")


def _counts(protocol: str, truth: Truth) -> Iterator[Record]:
    targets, every = truth.targets, truth.manifest.index
    reported, train = (np.isin(every, rows) for rows in (targets.reported, targets.train))
    subsets = {
        "train": train,
        "train_masked": targets.mask_shown,
        "reported": reported,
        "reported_masked": reported & targets.has_mask,
        "reported_seen": reported & truth.seen,
    }
    for label, name in enumerate(truth.classes):
        counts = {key: int(rows[targets.labels == label].sum()) for key, rows in subsets.items()}
        yield {"protocol": protocol, "class": name, **counts}


def _lesion_sizes(protocol: str, truth: Truth) -> Record:
    """Lesion patches per masked, reported image."""
    rows = truth.targets.reported
    sizes = pd.Series(truth.lesion[rows[truth.targets.has_mask[rows]]].sum(1), dtype=float)
    quantiles = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}
    return {
        "protocol": protocol,
        "images": len(sizes),
        "patches": truth.lesion.shape[1],
        **{name: sizes.quantile(share) for name, share in quantiles.items()},
        "mean": sizes.mean(),
        "sd": sizes.std(),
    }
