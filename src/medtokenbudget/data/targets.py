"""What training and evaluation know of each manifest row, as arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Targets:
    labels: NDArray[np.int64]
    has_mask: NDArray[np.bool_]
    mask_shown: NDArray[np.bool_]  # the training masks that a method may learn from
    train: Rows
    val: Rows
    reported: Rows  # the test rows, or the validation rows where there are none

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    def save(self, path: Path) -> None:
        path.write_bytes(save(vars(self)))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))
