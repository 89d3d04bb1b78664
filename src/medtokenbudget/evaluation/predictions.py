"""One run's stored predictions. R reported images, S budgets, C classes, N patches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from medtokenbudget.errors import UserError


@dataclass(frozen=True)
class Prediction:
    """At one budget."""

    rows: NDArray[np.int64]  # [R], of the manifest
    probabilities: NDArray[np.float32] | None  # [R, C]
    kept: NDArray[np.bool_] | None  # [R, N]
    scores: NDArray[np.float16] | None  # [R, N]


@dataclass(frozen=True)
class StoredRun:
    protocol: str
    method: str
    seed: int
    folders: list[Path]

    def read(self, patches: int) -> dict[float, Prediction]:
        """By budget, ascending."""
        found = {}
        for folder in self.folders:
            arrays = load_file(folder / "predictions.safetensors")
            if any(np.isnan(array).any() for array in arrays.values()):
                raise UserError(f"{self.method} gave scores or probabilities that are NaN.")
            probabilities, bits = arrays.get("probabilities"), arrays.get("kept")
            kept = None if bits is None else np.unpackbits(bits, -1, count=patches).view(bool)
            for index, budget in enumerate(arrays["budgets"].tolist()):
                found[budget] = Prediction(
                    arrays["rows"],
                    None if probabilities is None else probabilities[:, index],
                    None if kept is None else kept[:, index],
                    arrays.get("scores"),
                )
        return dict(sorted(found.items()))
