"""The one format of predictions. K seeds, S budgets, R reported images, C classes, N patches."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation import curves

Array = NDArray[Any]
ARRAYS, RUN, CURVES = "predictions.safetensors", "run.json", "curves.json"


@dataclass(frozen=True)
class Prediction:
    """What a method has at one budget. In place of K there is 1 where all seeds agree."""

    probabilities: Array | None = None  # [K, R, C]
    kept: Array | None = None  # [K, R, N] bool, where it keeps some patches and drops the others
    scores: Array | None = None  # [K, R, N], where it ranks them
    owners: Array | None = None  # [K, R, N]: the final token that each patch ended in, or -1
    attention: Array | None = None  # [K, R, N]: the class token's, in the last block
    gflops: Array | None = None  # [K]

    @property
    def merged(self) -> Array | None:
        """`owners`, if no patch is dropped."""
        return None if self.owners is None or (self.owners < 0).any() else self.owners

    @property
    def merged_attention(self) -> Array | None:
        return None if self.merged is None else self.attention


@dataclass(frozen=True)
class Run:
    """One method under one protocol, for every seed. Budgets and folds lie in several folders."""

    protocol: str
    name: str
    seeds: list[int]
    folders: tuple[Path, ...] = ()

    def write(
        self,
        out: Path,
        budgets: list[float],
        arrays: Mapping[str, Array],
        epochs: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        """`arrays` are fields of `Prediction`, each with an axis of S or 1 in front.

        `epochs` has every one of the trainings behind them.
        """
        if any(np.isnan(array).any() for array in arrays.values()):
            raise UserError(f"{self.name} gave scores or probabilities that are NaN.")
        stored = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        if "kept" in stored:
            stored["patches"] = np.array(stored["kept"].shape[-1:])
            stored["kept"] = np.packbits(stored["kept"], axis=-1)
        (out / ARRAYS).write_bytes(save(stored | {"budgets": np.array(budgets)}))
        (out / RUN).write_text(json.dumps(asdict(self)))
        (out / CURVES).write_text(json.dumps([*epochs]))

    def read(self) -> dict[float, Prediction]:
        """By budget, ascending. The folds' images are joined, in the order of `folders`."""
        parts = defaultdict(list)
        for folder in self.folders:
            arrays = load_file(folder / ARRAYS)
            if "kept" in arrays:
                arrays["kept"] = np.unpackbits(arrays["kept"], -1, arrays.pop("patches")[0]) > 0
            for index, budget in enumerate(arrays.pop("budgets").tolist()):
                parts[budget].append({n: array[index % len(array)] for n, array in arrays.items()})
        found = {}
        for budget, folds in sorted(parts.items()):
            own = {name: _joined([fold[name] for fold in folds]) for name in folds[0]}
            # Merging keeps every patch in some form, so it has no retention.
            if "owners" in own and (budget == 1 or (own["owners"] < 0).any()):
                own["kept"] = own["owners"] >= 0
            found[budget] = Prediction(**own)
        return found

    def curves(self) -> pd.DataFrame:
        epochs = [row for f in self.folders for row in json.loads((f / CURVES).read_bytes())]
        table = pd.DataFrame(epochs, columns=[*curves.RUN, *curves.EPOCH]).drop_duplicates()
        return table.astype(dict.fromkeys(["budget", "val_loss", "val_accuracy"], float))


def _joined(folds: list[Array]) -> Array:
    """Along the images, if they have that axis."""
    if not folds[1:] or folds[0].ndim == 1:
        return folds[0]
    seeds = max(map(len, folds))  # they may agree in only some folds
    return np.hstack([np.broadcast_to(fold, (seeds, *fold.shape[1:])) for fold in folds])


def find_runs(folders: Iterable[Path]) -> list[Run]:
    runs: dict[tuple[str, str], Run] = {}
    for folder in folders:
        run = Run(**json.loads((folder / RUN).read_bytes()))
        run = runs.get((run.protocol, run.name), run)
        runs[run.protocol, run.name] = replace(run, folders=(*run.folders, folder))
    return [*runs.values()]
