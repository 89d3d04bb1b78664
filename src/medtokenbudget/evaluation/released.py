"""Results of formats 1 and 2, brought to where today's evaluation can check them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from medtokenbudget.evaluation.predictions import ARRAYS, Array, Run
from medtokenbudget.spreadsheets import read_csv

_BY_CLASS = ("classes.csv", "recall.csv", "strata.csv", "leakage.csv")


def upgrade_predictions(results: Path, record: dict[str, Any], out: Path) -> list[Path]:
    """They were stored per seed after the backbone, and otherwise per `keep`."""
    patches = int(read_csv(results / "lesions.csv")["patches"].iloc[0])
    folders: list[Path] = []

    def load(entry: str) -> dict[str, Array]:
        return load_file(results / "artifacts" / entry / ARRAYS)

    def write(protocol: str, method: str, budgets: list[float], arrays: dict[str, Array]) -> None:
        folders.append(out / str(len(folders)))
        folders[-1].mkdir()
        Run(protocol, method, record["params"]["seeds"], patches).write(
            folders[-1], budgets, arrays
        )

    by_seed = defaultdict(list)
    for name, entries in record["artifacts"]["predictions"].items():
        protocol, method, _ = name.split("/")
        for index, entry in enumerate(entries):
            by_seed[protocol, method, index].append(entry)
    for (protocol, method, _), entries in by_seed.items():
        seeds = [*map(load, entries)]
        fields = seeds[0].keys() & {"probabilities", "kept"}
        arrays = {name: np.moveaxis(np.stack([s[name] for s in seeds]), 2, 0) for name in fields}
        if "kept" in arrays:
            arrays["kept"] = np.unpackbits(arrays["kept"], -1, patches)
        write(protocol, method, seeds[0]["budgets"].tolist(), arrays)
    for name, entry in record["artifacts"]["cuts"].items():
        (method, keep), arrays = name.split("/"), load(entry)
        arrays |= {field: arrays[field][None] for field in ("owners", "attention")}
        write("strict", method, [float(keep)], {field: a[None] for field, a in arrays.items()})
    return folders


def as_released(table: pd.DataFrame, file: str, record: dict[str, Any]) -> pd.DataFrame:
    """Without the rows and columns that came after the format of `record`."""
    if record["format"] < 2 and file == "merging.csv":
        return table.drop(columns="retention_of_oracle")
    if record["format"] < 3 and file == "merging_differences.csv":
        return table[table["measure"] != "retention"]
    if record["format"] < 3 and file in _BY_CLASS:
        return table[
            table["method"].isin([m for m, spec in record["methods"].items() if spec.after])
        ]
    return table
