"""Checking a study's files, and recomputing its figures from as much as is at hand."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget import migrate
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import study_faults
from medtokenbudget.evaluation.classification import confusion_matrix, overall
from medtokenbudget.evaluation.label_files import LabelFiles
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.probabilities import read_arrays, read_probabilities
from medtokenbudget.evaluation.provenance import artifacts, read_provenance
from medtokenbudget.evaluation.rescoring import rescore
from medtokenbudget.evaluation.scoring import Study, write_scores, write_statistics
from medtokenbudget.evaluation.statistics import COMPARED, at_headline
from medtokenbudget.evaluation.tables import Tables, read_tables, write_tables
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.result_files import PROBABILITIES, PROVENANCE, RECORD, TIMINGS
from medtokenbudget.spreadsheets import DECIMALS

_KEYS = ["protocol", "method", "against", "seed", "budget", "measure", "class", "row"]
_KEYS += ["claim", "by", "level", *PRIORS, "used_by", "fold", "epoch", "bin"]
_RUN = ["protocol", "method", "seed"]
_TOLERANCE = 1.5 * 10**-DECIMALS  # the last saved digit may round either way on another machine
# Only these two feel the shortening of the probabilities. Reports show them to three decimals.
_LOSSES, _LOSS_TOLERANCE = ["brier", "log_loss"], 5e-4


class Unverifiable(UserError):
    """What the check needs is not at hand."""


@dataclass
class Verification:
    basis: str = "no more than checksums"
    checked: int = 0
    differences: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # files that have no checksum

    def compare(
        self,
        file: str,
        saved: pd.DataFrame,
        recomputed: pd.DataFrame,
        tolerance: float = _TOLERANCE,
    ) -> None:
        """Every recomputed cell against the saved one, with rows matched by their keys."""
        if saved.empty and recomputed.empty:
            return
        keys = [key for key in _KEYS if key in recomputed]
        if file == "roc.csv":
            keys.append("specificity")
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
            same = ((was - now).abs() <= tolerance) | (old == new) | (old.isna() & new.isna())
            self.checked += int(now.notna().sum())
            for index in both.index[~same]:
                note(index, f"{column} is {old[index]}, but recomputes to {new[index]}")


def verify(folder: Path, labels: Sequence[Path] = ()) -> Verification:
    """From the files of `labels` if any are given, or else from artifacts/ if it is whole."""
    record = read_provenance(folder / PROVENANCE)
    faults = study_faults(folder, record)
    found = Verification(differences=[*faults])
    if not (folder / RECORD).exists():
        found.unchecked = [name for name in (*TIMINGS, "report.html") if (folder / name).exists()]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            check = _Check(folder, record, Path(scratch), found)
            if labels:
                check.with_labels(LabelFiles(record, labels))
            elif all((folder / "artifacts" / place).exists() for place in record["artifacts"]):
                check.with_artifacts()
            else:
                check.with_tables_alone()
        except Exception as error:  # a damaged file can make its reader fail in any way
            if not faults:
                raise
            found.differences.append(f"The figures could not all be recomputed: {error}")
    return found


class _Check:
    """Of the results in `folder`. What is recomputed is written to `scratch`."""

    def __init__(
        self, folder: Path, record: dict[str, Any], scratch: Path, found: Verification
    ) -> None:
        self.folder, self.record, self.scratch, self.found = folder, record, scratch, found
        names = [name for name in self.record["results"] if name.endswith(".csv")]
        self.saved = read_tables((folder / name for name in names), record)
        self.budget, self.origin = self.record["params"]["budget"], self.record["origin"]

    def with_artifacts(self) -> None:
        self.found.basis = "per-image probabilities"
        scored = self._compare(write_scores(self.scratch, self._study(), self.origin))
        if PROBABILITIES in self.record["results"]:
            saved, again = (read_arrays(at / PROBABILITIES) for at in (self.folder, self.scratch))
            for name in sorted(saved.keys() | again.keys()):
                if not np.array_equal(saved.get(name, []), again.get(name, [])):
                    self.found.differences.append(f"{PROBABILITIES}: {name} is not the run's")
        self._statistics(self.saved | {"metrics.csv": scored["metrics.csv"]})

    def with_labels(self, files: LabelFiles) -> None:
        protocols = self.saved["lesions.csv"]["protocol"].tolist()
        missing = [*dict.fromkeys(name for one in protocols for name in files.missing(one))]
        if not (protocols := [one for one in protocols if not files.missing(one)]):
            raise Unverifiable(
                f"What was given is not its label file: the checksums differ. "
                f"Its labels are in {', '.join(missing)}."
            )
        self._headline(pd.DataFrame(self._from_classes(files, protocols)), protocols)
        self.found.basis = "labels and predicted classes"
        if PROBABILITIES in self.record["results"]:
            self.found.basis = "labels and the committed probabilities"
            self._intervals(files, protocols)
        if missing:
            self.found.basis += f" (--labels {', '.join(missing)} would check more)"
        self._statistics(self.saved)

    def with_tables_alone(self) -> None:
        self.found.basis = "the saved tables alone (`dvc pull` or --labels would check more)"
        again = pd.DataFrame(self._from_confusions(), columns=[*_RUN, *COMPARED[:3]])
        self._headline(again, [*self.record["reported_split"]], methods=again["method"])
        self._statistics(self.saved)

    def _study(self) -> Study:
        record, made_by = self.record, partial(artifacts, self.folder, self.record)
        entries = made_by(*migrate.PREDICTING_STEPS)
        patches = int(self.saved["lesions.csv"]["patches"].iloc[0])
        return Study(
            migrate.predictions(record, entries, patches, self.scratch / "predictions"),
            manifest=made_by("manifest")[0],
            masks=next(iter(made_by("masks")), None),
            shape=made_by("backbone")[0] / "shape.json",
            tuning=made_by("tune"),
            methods=record["methods"],
            candidates=record["params"]["priors"]["candidates"],
            budget=self.budget,
            claim_budget=record["study"]["claim_budget"],
            explored_groups=record["study"]["explored_groups"],
        )

    def _compare(self, recomputed: Tables) -> Tables:
        """Whole tables. Returns what was compared."""
        tables = {n: migrate.comparable(self.record, n, recomputed[n]) for n in sorted(recomputed)}
        for name, table in tables.items():
            self.found.compare(name, self.saved[name], table)
        return tables

    def _statistics(self, tables: Tables) -> None:
        """The means over seeds, and the verdicts."""
        claim_budget = self.record["study"]["claim_budget"]
        self._compare(
            write_statistics(self.scratch, tables, self.budget, claim_budget, self.origin)
        )
        saved, again = (_flattened(at / "metrics.json") for at in (self.folder, self.scratch))
        self.found.compare("metrics.json", saved, again)

    def _headline(
        self, again: pd.DataFrame, protocols: list[str], methods: pd.Series | None = None
    ) -> None:
        """Each seed's measures of the predicted classes, for these protocols and methods."""
        saved = at_headline(self.saved["metrics.csv"], self.budget).dropna(subset="accuracy")
        saved = saved[saved["protocol"].isin(protocols)]
        if methods is not None:
            saved = saved[saved["method"].isin(methods)]
        self.found.compare("metrics.csv", saved, again.round(DECIMALS))

    def _from_classes(self, files: LabelFiles, protocols: list[str]) -> Iterator[dict[str, Any]]:
        for protocol in protocols:
            table = self.saved["predictions.csv"].query("protocol == @protocol")
            labels = files.labels(protocol, table["row"].to_numpy())
            classes = len(files.classes(protocol))
            averaged = np.unique(labels) if protocol in self.record["external"] else slice(None)
            for run, predicted in table.filter(like="/").dropna(axis=1).items():
                method, seed = run.split("/")
                confusion = confusion_matrix(labels, predicted.to_numpy(int), classes)
                named = {"protocol": protocol, "method": method, "seed": int(seed)}
                yield named | overall(confusion, averaged)

    def _from_confusions(self) -> Iterator[dict[str, Any]]:
        saved, columns = self.saved["classes.csv"], [f"as_{c}" for c in self.record["classes"]]
        for run, rows in saved[~saved["protocol"].isin(self.record["external"])].groupby(_RUN):
            if rows[columns].notna().all(axis=None):
                yield dict(zip(_RUN, run, strict=True)) | overall(rows[columns].to_numpy(int))

    def _intervals(self, files: LabelFiles, protocols: list[str]) -> None:
        """Every interval at the headline budget that reads probabilities."""
        shown = at_headline(self.saved["metrics.csv"], self.budget)
        budgets = dict(shown[["method", "budget"]].to_numpy())
        sets = read_probabilities(self.folder / PROBABILITIES)
        sets = {name: tested for name, tested in sets.items() if name in protocols}
        recomputed = rescore(sets, files, budgets, self.record)
        others = [name for name, measure in MEASURES.items() if measure.reads != "probabilities"]
        for name, again in write_tables(self.scratch, recomputed, self.origin).items():
            saved = self.saved[name]
            saved = saved[saved["protocol"].isin(protocols)]
            saved = saved[saved["budget"] == saved["method"].map(budgets)]
            if "measure" not in again:
                self.found.compare(name, saved, again)
                continue
            exact = (rows[~rows["measure"].isin([*others, *_LOSSES])] for rows in (saved, again))
            self.found.compare(name, *exact)
            # Between two nearly equal models, the last bits decide a loss's p.
            saved, again = (rows[rows["measure"].isin(_LOSSES)] for rows in (saved, again))
            again = again.drop(columns="p", errors="ignore")
            self.found.compare(name, saved, again, _LOSS_TOLERANCE)


def _flattened(path: Path) -> pd.DataFrame:
    flat = pd.json_normalize(json.loads(path.read_bytes())).iloc[0]
    return pd.DataFrame({"measure": flat.index, "value": flat.to_numpy()})
