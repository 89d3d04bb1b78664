"""Applying a study's trained models to its images, with a file for each way of training.

Each file's `predict` takes a `Request` and its own settings, and yields an `OfSeed` for each seed.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from medtokenbudget.folders import Folder


@dataclass(frozen=True)
class Request:
    passes: list[Folder]  # the images' features, encodings or pixels
    models: list[Path] | None  # each seed's weights, if any were trained
    targets: Path
    masks: Path | None
    backbone: Folder
    tuning: Path | None
    seeds: list[int]
    budgets: list[float]

    def by_seed(self) -> dict[int, Path | None]:
        return dict.fromkeys(self.seeds) | dict(zip(self.seeds, self.models or [], strict=False))


class OfSeed(NamedTuple):
    arrays: dict[str, NDArray[Any]]  # the fields of a `Prediction`, each [budgets or 1, ...]
    epochs: list[dict[str, Any]]  # of the training behind them


def read_history(weights: Path | None) -> list[dict[str, Any]]:
    return json.loads(weights.with_name("history.json").read_bytes()) if weights else []
