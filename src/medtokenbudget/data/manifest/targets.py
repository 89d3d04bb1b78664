"""What training and evaluation know of each manifest row, as arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from medtokenbudget.data.manifest.parts import fold_names

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Targets:
    labels: NDArray[np.int64]
    has_mask: NDArray[np.bool_]
    mask_shown: NDArray[np.bool_]  # the training masks that a method may learn from
    train: Rows
    val: Rows
    reported: Rows  # the test rows, or the validation rows where there are none
    joined: NDArray[np.int64] | None = None  # in an external set: its class for each of the study's

    @property
    def class_count(self) -> int:
        """Of the study's models."""
        return int(self.labels.max()) + 1 if self.joined is None else len(self.joined)

    def labels_of(self, classes: int) -> NDArray[np.int64]:
        """The label that each of a model's classes is scored as."""
        return np.arange(classes) if self.joined is None else self.joined

    def names(self, classes: list[str]) -> list[str]:
        """Of the labels, from the names of a model's classes."""
        labels = self.labels_of(len(classes))
        return [" + ".join(np.array(classes)[labels == n]) for n in range(labels.max() + 1)]

    def as_labelled(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        """A model's [..., classes], summed into the classes of `labels`."""
        if self.joined is None:
            return probabilities
        parts = (self.joined == label for label in range(self.joined.max() + 1))
        return np.stack([probabilities[..., part].sum(-1) for part in parts], axis=-1)

    def save(self, path: Path) -> None:
        path.write_bytes(save({name: own for name, own in vars(self).items() if own is not None}))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))


def load_folds(manifest: Path, protocol: str) -> list[Targets]:
    """In order; without folds, the one split. Predictions are pooled in this order."""
    folds = len([*manifest.glob(f"{protocol}-fold*.safetensors")])
    return [Targets.load(manifest / f"{protocol}{name}.safetensors") for name in fold_names(folds)]


def lesion_file(masks: Path, protocol: str) -> Path:
    """A protocol has its own only where its rule for small lesions differs."""
    own = masks / f"{protocol}.npy"
    return own if own.exists() else masks / "lesion.npy"
