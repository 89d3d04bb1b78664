"""What predictions are measured against. R reported images, N patches."""

from collections.abc import Iterator, Mapping
from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medtokenbudget.data.manifest.subgroups import load_subgroups
from medtokenbudget.data.manifest.targets import Targets, load_folds
from medtokenbudget.evaluation import classification
from medtokenbudget.evaluation.bootstrap import Bootstrap
from medtokenbudget.spreadsheets import read_csv

Record = dict[str, Any]


class Truth:
    """What is known of the images, under one protocol."""

    attention: Any = None  # [R, N]: the unreduced model's, once that has been read

    def __init__(
        self,
        table: pd.DataFrame,
        folds: list[Targets],
        lesion: NDArray[np.bool_],
        classes: list[str],
        subgroups: Mapping[str, pd.Categorical] = {},
    ) -> None:
        """`lesion` is [images, N]. The folds' reported images stand one fold after the other."""
        self.classes = classes
        self.targets = targets = folds[0]
        self.reported = reported = np.concatenate([fold.reported for fold in folds])
        self.rows = table["row"].to_numpy()[reported]  # of the label file
        self.labels = targets.labels[reported]
        # Macro F1's classes. One that an external set lacks would add a zero if it is ever named.
        self.averaged = (
            np.arange(len(classes)) if targets.joined is None else np.unique(self.labels)
        )
        self.masked = targets.has_mask[reported]
        self.lesion = lesion[reported] & self.masked[:, None]  # [R, N]; empty without a mask
        groups = pd.factorize(table["group"])[0]  # numbered as they first appear
        self.seen = np.concatenate([np.isin(groups[f.reported], groups[f.train]) for f in folds])
        self.groups = groups[reported]
        self.folds = np.arange(len(folds)).repeat([len(fold.reported) for fold in folds])
        self.bootstrap = Bootstrap(self.groups, folds=self.folds)
        self.subgroups = {name: column[reported] for name, column in subgroups.items()}

    @classmethod
    def read(
        cls, manifest: Path, protocol: str, lesion: NDArray[np.bool_], classes: list[str]
    ) -> Self:
        table, folds = read_csv(manifest / f"{protocol}.csv"), load_folds(manifest, protocol)
        return cls(table, folds, lesion, classes, load_subgroups(manifest, protocol))

    def among(self, members: NDArray[np.bool_]) -> Self:
        """Of some of the images alone. Macro F1 is then over the classes that they have."""
        part = copy(self)
        for name in ("reported", "rows", "labels", "masked", "lesion", "seen", "groups", "folds"):
            setattr(part, name, getattr(self, name)[members])
        part.averaged, part.subgroups = np.unique(part.labels), {}
        part.bootstrap = Bootstrap(part.groups, folds=part.folds)
        return part

    def without_every(self, step: int) -> Self | None:
        """For intervals without the first of every `step` groups, if any are left."""
        if not (among := self.groups % step > 0).any():
            return None
        other = copy(self)
        other.bootstrap = Bootstrap(self.groups, folds=self.folds, among=among)
        return other

    def confusion(self, probabilities: classification.Floats) -> NDArray[np.int64]:
        """[true, predicted], from [R, C]."""
        predicted = probabilities.argmax(1)
        return classification.confusion_matrix(self.labels, predicted, len(self.classes))


def class_counts(truth: Truth) -> Iterator[Record]:
    """Under folds, the training and validation images are those of the first."""
    labels = truth.targets.labels
    subsets = {
        "train": labels[truth.targets.train],
        "train_masked": labels[truth.targets.mask_shown],
        "val": labels[truth.targets.val],
        "reported": truth.labels,
        "reported_masked": truth.labels[truth.masked],
        "reported_seen": truth.labels[truth.seen],
    }
    for label, name in enumerate(truth.classes):
        yield {"class": name} | {key: int((own == label).sum()) for key, own in subsets.items()}


def lesion_sizes(truth: Truth) -> Record:
    """Lesion patches per masked, reported image."""
    sizes = pd.Series(truth.lesion[truth.masked].sum(1), dtype=float)
    quantiles = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}
    counts = {"images": len(sizes), "patches": truth.lesion.shape[1]}
    quartiles = {name: sizes.quantile(share) for name, share in quantiles.items()}
    return counts | quartiles | {"mean": sizes.mean(), "sd": sizes.std()}
