"""What predictions are measured against. R reported images, N patches."""

from collections.abc import Iterator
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
from medtokenbudget.spreadsheets import read_csv

Record = dict[str, Any]


@dataclass(frozen=True)
class Truth:
    """What is known of every image, under one protocol."""

    manifest: pd.DataFrame
    targets: Targets
    lesion: NDArray[np.bool_]  # [rows, N]
    classes: list[str]
    attention: classification.Floats | None = None  # [R, N]: the unreduced model's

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

    @cached_property
    def masked(self) -> NDArray[np.bool_]:
        """[R]: whether the image has a mask."""
        return self.targets.has_mask[self.targets.reported]

    def confusion(self, probabilities: classification.Floats) -> NDArray[np.int64]:
        """[true, predicted], from [R, C]."""
        predicted = probabilities.argmax(1)
        return classification.confusion_matrix(self.reported_labels, predicted, len(self.classes))


def class_counts(truth: Truth) -> Iterator[Record]:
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
        yield {"class": name, **counts}


def lesion_sizes(truth: Truth) -> Record:
    """Lesion patches per masked, reported image."""
    sizes = pd.Series(truth.reported_lesion[truth.masked].sum(1), dtype=float)
    quantiles = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}
    return {
        "images": len(sizes),
        "patches": truth.lesion.shape[1],
        **{name: sizes.quantile(share) for name, share in quantiles.items()},
        "mean": sizes.mean(),
        "sd": sizes.std(),
    }
