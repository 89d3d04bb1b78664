"""Recomputing a study's saved figures from its predictions."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.data.files import file_checksum
from medtokenbudget.data.labels import Columns, read_labels
from medtokenbudget.data.medmnist import read_npz_labels
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.classification import confusion_matrix, overall
from medtokenbudget.evaluation.measures import AFTER, WITHIN
from medtokenbudget.evaluation.provenance import PROVENANCE, artifact, read_provenance
from medtokenbudget.evaluation.released import as_released, upgrade_predictions
from medtokenbudget.evaluation.statistics import at_headline
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.pipeline.steps import evaluate
from medtokenbudget.spreadsheets import DECIMALS, read_csv

_KEYS = ["protocol", "method", "against", "seed", "budget", "measure", "class", "row"]
_KEYS += ["claim", "by", "level", *PRIORS, "used_by"]
_TOLERANCE = 1.5 * 10**-DECIMALS  # the last saved digit may round either way on another machine


class Unverifiable(UserError):
    """What the check needs is not at hand."""


@dataclass
class Verification:
    basis: str
    checked: int = 0
    differences: list[str] = field(default_factory=list)

    def compare(self, file: str, saved: pd.DataFrame, recomputed: pd.DataFrame) -> None:
        """Every recomputed cell against the saved one, with rows matched by their keys."""
        if saved.empty and recomputed.empty:
            return
        keys = [key for key in _KEYS if key in recomputed]
        if missing := [column for column in recomputed if column not in saved]:
            self.differences.append(f"{file} lacks the column {', '.join(missing)}")
            return
        if saved.duplicated(keys).any():
            self.differences.append(f"{file} repeats a row")
        saved, recomputed = saved.copy(), recomputed.copy()  # or pandas warns of fragments
        both = saved.merge(recomputed, "outer", keys, suffixes=(" saved", ""), indicator=True)

        def note(index: int, text: str) -> None:
            row = ", ".join(f"{key} {both.at[index, key]}" for key in keys)
            self.differences.append(f"{file}, {row}: {text}")

        for index, side in both["_merge"][both["_merge"] != "both"].items():
            note(index, "is missing" if side == "right_only" else "has no predictions behind it")
        both = both[both["_merge"] == "both"]
        for column in recomputed.columns.drop(keys):
            old, new = both[f"{column} saved"], both[column]
            gap = pd.to_numeric(old, errors="coerce") - pd.to_numeric(new, errors="coerce")
            same = (gap.abs() <= _TOLERANCE) | (old == new) | (old.isna() & new.isna())
            self.checked += int(pd.to_numeric(new, errors="coerce").notna().sum())
            for index in both.index[~same]:
                note(index, f"{column} is {old[index]}, but recomputes to {new[index]}")


def verify(folder: Path, labels: Path | None = None) -> Verification:
    """Check everything from the stored probabilities or, given `labels`, the headline figures."""
    record = read_provenance(folder / PROVENANCE)
    budget = record["params"]["budget"]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        if labels:
            found = Verification("predicted classes and labels")
            headline = _headline(folder, labels, record)
            after = headline["method"].map(lambda method: record["methods"][method].after)
            for name, own in ((AFTER, after), (WITHIN, ~after)):
                saved = at_headline(read_csv(folder / name), budget)
                found.compare(name, saved.dropna(subset="accuracy"), headline[own])
            evaluate.write_statistics(out, folder, budget, record["origin"])
        else:
            found = Verification("per-image probabilities")
            _evaluate_again(folder, record, out)
        for file in sorted(out.iterdir()):
            read = _read_headline if file.suffix == ".json" else read_csv
            recomputed = as_released(read(file), file.name, record)
            found.compare(file.name, read(folder / file.name), recomputed)
    return found


def _evaluate_again(folder: Path, record: dict[str, Any], out: Path) -> None:
    steps = "backbone", "manifest", "masks", "tune"
    backbone, manifest, masks, tuning = (artifact(folder, record, step) for step in steps)
    entries = [folder / "artifacts" / place for place in record["artifacts"]]
    if not (backbone and manifest and all(entry.exists() for entry in entries)):
        raise Unverifiable(
            "Its probabilities are not here. Run `dvc pull`, or check the "
            "headline figures with --labels and the study's label file."
        )
    params, patches = record["params"], int(read_csv(folder / "lesions.csv")["patches"].iloc[0])
    with tempfile.TemporaryDirectory() as scratch:
        predictions = [entry for entry in entries if entry.parent.name in ("predict", "classify")]
        if record["format"] < 3:
            predictions = upgrade_predictions(predictions, params["seeds"], patches, Path(scratch))
        given = predictions, manifest, masks and masks / "lesion.npy", tuning, record["methods"]
        settings = params["priors"]["candidates"], params["budget"], backbone / "shape.json"
        evaluate.run(out, *given, *settings, record["origin"])


def _headline(folder: Path, labels: Path, record: dict[str, Any]) -> pd.DataFrame:
    if file_checksum(labels) not in record["inputs"].values():
        raise Unverifiable(f"{labels} is not its label file: the checksum differs.")
    classes = record["classes"]
    sources = record["study"]["sources"] or {}
    columns, leave_out = Columns(**sources.get("columns", {})), sources.get("leave_out", ())
    is_npz = labels.suffix.lower() == ".npz"
    known = read_npz_labels(labels) if is_npz else read_labels(labels, columns, leave_out)
    truth = pd.Index(classes).get_indexer(known["label"])
    rows = []
    for protocol, table in read_csv(folder / "predictions.csv").groupby("protocol"):
        for run, predicted in table.filter(like="/").dropna(axis=1).items():
            method, seed = run.split("/")
            confusion = confusion_matrix(truth[table["row"]], predicted.to_numpy(int), len(classes))
            name = {"protocol": protocol, "method": method, "seed": int(seed)}
            rows.append(name | overall(confusion))
    return pd.DataFrame(rows).round(DECIMALS)


def _read_headline(path: Path) -> pd.DataFrame:
    flat = pd.json_normalize(json.loads(path.read_bytes())).iloc[0]
    return pd.DataFrame({"measure": flat.index, "value": flat.to_numpy()})
