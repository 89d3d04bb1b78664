"""Recomputing a study's saved figures from its predictions."""

import json
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.data.files import file_checksum
from medtokenbudget.data.labels import Columns, read_labels
from medtokenbudget.data.medmnist import read_npz_labels
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.classification import confusion_matrix, overall
from medtokenbudget.evaluation.measures import AFTER, WITHIN
from medtokenbudget.evaluation.provenance import PROVENANCE, artifacts, read_provenance
from medtokenbudget.evaluation.released import as_released, upgrade_predictions
from medtokenbudget.evaluation.statistics import COMPARED, at_headline
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.steps import evaluate
from medtokenbudget.spreadsheets import DECIMALS, read_csv, write_csv

_KEYS = ["protocol", "method", "against", "seed", "budget", "measure", "class", "row"]
_KEYS += ["claim", "by", "level", *PRIORS, "used_by", "fold", "epoch", "bin"]
_WITHOUT_PROBABILITIES = "the saved tables alone (`dvc pull` or --labels would check more)"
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
        keys = [key for key in _KEYS if key in recomputed] + ["specificity"] * (file == "roc.csv")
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
            was, now = (pd.to_numeric(cells, errors="coerce").astype(float) for cells in (old, new))
            same = ((was - now).abs() <= _TOLERANCE) | (old == new) | (old.isna() & new.isna())
            self.checked += int(now.notna().sum())
            for index in both.index[~same]:
                note(index, f"{column} is {old[index]}, but recomputes to {new[index]}")


def verify(folder: Path, labels: Path | None = None) -> Verification:
    """Check everything from the stored probabilities.

    Given `labels`, or without the probabilities, check the headline figures and the statistics.
    """
    record = read_provenance(folder / PROVENANCE)
    budget, claim_budget = record["params"]["budget"], record["study"]["claim_budget"]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        whole = all((folder / "artifacts" / place).exists() for place in record["artifacts"])
        if only_headline := labels or not whole:
            basis = "predicted classes and labels" if labels else _WITHOUT_PROBABILITIES
            found = Verification(basis)
            headline = _headline(folder, labels, record) if labels else _confused(folder, record)
            if not labels:
                found.differences += _edited(folder, record)
            after = headline["method"].map(lambda method: record["methods"][method].after)
            for name, own in ((AFTER, after), (WITHIN, ~after)):
                saved = at_headline(read_csv(folder / name), budget).dropna(subset="accuracy")
                saved = saved[~saved["protocol"].isin(record["external"])]
                if not labels and record["format"] < 3 and name == WITHIN:
                    continue  # those formats have no confusion matrices of these methods
                found.compare(name, saved, headline[own])
        else:
            found = Verification("per-image probabilities")
            for name, table in _score_again(folder, record).items():
                if (released := as_released(table, name, record)) is not None:
                    write_csv(released.assign(origin=record["origin"]), out / name)
        scored, saved_in = [*out.iterdir()], folder if only_headline else out
        evaluate.write_statistics(out, saved_in, budget, claim_budget, record["origin"])
        for file in sorted(out.iterdir()):
            read = _read_headline if file.suffix == ".json" else read_csv
            again = read(file) if file in scored else as_released(read(file), file.name, record)
            found.compare(file.name, read(folder / file.name), again)
    return found


def _score_again(folder: Path, record: dict[str, Any]) -> dict[str, pd.DataFrame]:
    made_by, params = partial(artifacts, folder, record), record["params"]
    current = record["format"] >= 3
    with tempfile.TemporaryDirectory() as scratch:
        predictions = made_by("predict", "classify", "infer")
        if not current:
            patches = int(read_csv(folder / "lesions.csv")["patches"].iloc[0])
            predictions = upgrade_predictions(predictions, params["seeds"], patches, Path(scratch))
        study = evaluate.Study(
            predictions,
            manifest=made_by("manifest")[0],
            masks=next(iter(made_by("masks")), None),
            shape=made_by("backbone")[0] / "shape.json",
            tuning=made_by("tune"),
            methods=record["methods"],
            candidates=params["priors"]["candidates"],
            budget=params["budget"],
            claim_budget=record["study"]["claim_budget"],
            explored_groups=record["study"].get("explored_groups"),
        )
        return evaluate.score(study, covers_seeds=current)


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
    saved = read_csv(folder / "predictions.csv")
    for protocol, table in saved[~saved["protocol"].isin(record["external"])].groupby("protocol"):
        for run, predicted in table.filter(like="/").dropna(axis=1).items():
            method, seed = run.split("/")
            confusion = confusion_matrix(truth[table["row"]], predicted.to_numpy(int), len(classes))
            name = {"protocol": protocol, "method": method, "seed": int(seed)}
            rows.append(name | overall(confusion))
    return pd.DataFrame(rows).round(DECIMALS)


def _confused(folder: Path, record: dict[str, Any]) -> pd.DataFrame:
    """The headline figures that the saved confusion matrices give."""
    run, rows = ["protocol", "method", "seed"], []
    saved = read_csv(folder / "classes.csv")
    for key, own in saved[~saved["protocol"].isin(record["external"])].groupby(run):
        if (counts := own[[f"as_{name}" for name in record["classes"]]]).notna().all(axis=None):
            rows.append(dict(zip(run, key, strict=True)) | overall(counts.to_numpy(int)))
    return pd.DataFrame(rows, columns=[*run, *COMPARED[:3]]).round(DECIMALS)


def _edited(folder: Path, record: dict[str, Any]) -> list[str]:
    """Intervals cannot be recomputed without probabilities, but an edit to them shows."""
    changed = (n for n, own in record["results"].items() if file_checksum(folder / n) != own)
    return [f"{name} is not the file that the run wrote" for name in changed]


def _read_headline(path: Path) -> pd.DataFrame:
    flat = pd.json_normalize(json.loads(path.read_bytes())).iloc[0]
    return pd.DataFrame({"measure": flat.index, "value": flat.to_numpy()})
