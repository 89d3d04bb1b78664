"""Results of formats 1 and 2, brought to where today's evaluation can check them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from medtokenbudget.evaluation.claims import CLAIMS, OURS
from medtokenbudget.evaluation.predictions import ARRAYS, Run
from medtokenbudget.evaluation.provenance import RELEASED_TABLES

_BY_CLASS = ("classes.csv", "recall.csv", "strata.csv", "leakage.csv")
_LATER_COLUMNS = ["brier", "log_loss", "ece", "still_improving", "carried_by", "fold"]


def upgrade_predictions(
    entries: list[Path], seeds: list[int], patches: int, out: Path
) -> list[Path]:
    """Their names were <protocol>-<method>-<seed>-<key> or <method>-<keep>-<key>."""
    found = defaultdict(list)
    for entry in entries:
        arrays, (first, second, *_) = load_file(entry / ARRAYS), entry.name.split("-")
        if entry.parent.name == "classify":
            arrays |= {field: arrays[field][None] for field in ("owners", "attention")}
            found["strict", first, (float(second),)].append({n: a[None] for n, a in arrays.items()})
            continue
        if "kept" in arrays:
            arrays["kept"] = np.unpackbits(arrays["kept"], -1, patches)
        fields = arrays.keys() & {"probabilities", "kept"}
        by_budget = {field: arrays[field].swapaxes(0, 1)[:, None] for field in fields}
        found[first, second, tuple(arrays["budgets"])].append(by_budget)
    folders = [out / str(index) for index in range(len(found))]
    for folder, ((protocol, method, budgets), parts) in zip(folders, found.items(), strict=True):
        folder.mkdir()
        arrays = {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}
        Run(protocol, method, seeds).write(folder, [*budgets], arrays)
    return folders


def as_released(table: pd.DataFrame, file: str, record: dict[str, Any]) -> pd.DataFrame | None:
    """Without the rows and columns that came after the format of `record`, if it had the file."""
    if record["format"] >= 3:
        return table
    if file not in (*RELEASED_TABLES, "predictions.csv", "metrics.json"):
        return None
    table = table.drop(columns=_LATER_COLUMNS, errors="ignore")
    if record["format"] < 2 and file == "merging.csv":
        return table.drop(columns="retention_of_oracle")
    if file in ("contrasts.csv", "merging_differences.csv"):
        later = ["auroc", "brier", "log_loss", *["retention"] * (file != "contrasts.csv")]
        return table[~table["measure"].isin(later)].drop(columns="seeds")
    if file == "claims.csv":
        return table[[CLAIMS[claim].paper != OURS for claim in table["claim"]]]
    if file in _BY_CLASS:
        after = [method for method, spec in record["methods"].items() if spec.after]
        return table[table["method"].isin(after)]
    return table
