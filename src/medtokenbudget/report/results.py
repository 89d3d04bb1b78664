"""A study's saved results under one protocol, as tables and figures need them."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget import migrate
from medtokenbudget.data.manifest.parts import EXTERNAL
from medtokenbudget.data.reading.omissions import describe
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import faults_by
from medtokenbudget.evaluation.provenance import PUBLISHED, read_provenance, tables_of, timings_in
from medtokenbudget.evaluation.statistics import summarise
from medtokenbudget.evaluation.tables import read_tables
from medtokenbudget.methods.budgets import MIN_TOKENS, nearest
from medtokenbudget.methods.spec import Spec
from medtokenbudget.report.table import UNDEFINED, Table
from medtokenbudget.result_files import PROVENANCE, RECORD, SPEED
from medtokenbudget.spreadsheets import read_csv

log = logging.getLogger(__name__)

Tables = dict[str, pd.DataFrame]  # by the stems of their files
_UNBUDGETED = ("no_pruning", "cls_probe", "attention_pool")  # their rows repeat at every budget
_TIMED_ON = (
    "Timed on {hardware}, with {threads} thread(s): batches in {precision} on {device}, and one "
    "image in {latency_precision} on {latency_device}."
)
REMEDY = "Run `snakemake bench` or `mtb run DIR bench`."
ORIGIN_NOTES = {
    "synthetic": "SYNTHETIC images: no evidence about any method.",
    "unofficial": "Unofficial files, which may be a reduced copy of the data.",
}


class Results:
    """Every table has the methods of every stage. `budget` is `keep` where that applies."""

    def __init__(self, protocol: str, provenance: dict[str, Any], tables: Tables) -> None:
        self.protocol, self.provenance, params = protocol, provenance, provenance["params"]
        self.budget, self.budgets, self.seeds = params["budget"], params["budgets"], params["seeds"]
        self.keeps: list[float] = provenance["study"]["keeps"]
        self.own_head: bool = provenance["study"]["keep_head"]
        self.split: str = provenance["reported_split"].get(protocol, "test")
        self.external: dict[str, Any] | None = provenance["external"].get(protocol)
        self.class_names: list[str] = provenance["classes"]
        self.left_out: dict[str, Any] = (self.external or provenance)["left_out"]

        own = {n: t[t["protocol"] == protocol] for n, t in tables.items() if "protocol" in t}
        if self.external:  # its classes go by the study's names
            self.class_names = self.external["study_classes"]
            names = dict(zip(self.external["classes"], self.class_names, strict=True))
            for name in [name for name in own if "class" in own[name]]:
                own[name] = own[name].assign(**{"class": own[name]["class"].map(names)})
        self.metrics = own["metrics"]
        self.summary = summarise(self.metrics)  # over seeds
        self.differences = own["differences"]  # paired by seed
        self.contrasts = own["contrasts"]  # by the bootstrap
        self.counts, self.lesions, self.classes = own["counts"], own["lesions"], own["classes"]
        self.strata, self.recall, self.leakage = own["strata"], own["recall"], own["leakage"]
        self.intervals, self.roc = own["intervals"], own["roc"]
        self.reliability, self.training = own["reliability"], own["training"]
        self.unexplored = own["unexplored"]
        self.priors, self.speed = tables["merging_priors"], tables.get("speed")
        self.timed_on, self.speed_up = "Not timed: run snakemake bench.", "Speed-up"
        if self.speed is not None:
            timings = self.speed.drop(columns=["gflops", "precision"])  # that is a measure too
            self.summary = self.summary.merge(timings, "left", ["method", "budget"])
            self.timed_on = _TIMED_ON.format_map(self.speed.iloc[0])
            self.speed_up += f", batch {self.speed['batch'].iloc[0]}"  # the heading of `speed_up`

        specs: dict[str, Spec] = {m: provenance["methods"][m] for m in self.metrics["method"]}
        self.specs, self.own = specs, [name for name in specs if specs[name].role == "own"]
        self.unreduced = next((name for name in specs if specs[name].role == "reference"), "")
        saving = [name for name in specs if not specs[name].after and name != self.unreduced]
        self.candidates = [name for name in saving if specs[name].role == "candidate"]
        saving = [name for name in saving if name not in self.candidates]
        # Those of the Spatial-ToMe study are set against ToMe. The rest always fit a classifier.
        self.merging = [name for name in saving if "tome" in specs[name].rivals]
        self.refitted = [name for name in saving if name not in self.merging]
        self.shares_classifier = any(specs[name].classifier for name in self.merging)
        routed = [
            name for name, spec in specs.items() if spec.after or (spec.masks and not spec.looks)
        ]
        budgets = sorted({*self.metrics["budget"][self.metrics["method"].isin(routed)]})
        floored = _floored(budgets, self.lesions["patches"].iloc[0]) if routed else ""
        self.scope = scope_line(provenance, protocol) + floored
        self.caveats = caveats(provenance, protocol)
        self.source = f"{self.scope} {self.caveats}".rstrip()

    def after(self, *roles: str) -> list[str]:
        """The methods after the backbone: all, or those with these roles, in the roles' order."""
        specs = {name: spec for name, spec in self.specs.items() if spec.after}
        return [n for role in roles for n in specs if specs[n].role == role] if roles else [*specs]

    def sourced(self, tables: Iterable[Table]) -> list[Table]:
        return [replace(t, source=t.source or self.scope, caveats=self.caveats) for t in tables]

    def label(self, method: str) -> str:
        return self.provenance["methods"][method].label

    def budgeted(self) -> list[str]:
        """The methods after the backbone that differ from one budget to the next."""
        return [name for name in self.after() if name not in _UNBUDGETED]

    def budget_of(self, method: str, budget: float) -> str:
        return UNDEFINED if method in _UNBUDGETED else f"{budget:g}"

    def label_at(self, method: str, budget: float) -> str:
        whole = method in _UNBUDGETED or (budget == 1 and not self.specs[method].after)
        return self.label(method) if whole else f"{self.label(method)} at {budget:g}"

    def ran(self, *methods: str) -> list[str]:
        return [method for method in methods if method in self.specs]

    def evaluated(self, budgets: Iterable[float]) -> list[float]:
        return [budget for budget in budgets if budget in (*self.budgets, self.budget)]

    def headline(self, method: str) -> float:
        """`budget`, or the nearest that the method has."""
        return nearest(self.metrics["budget"][self.metrics["method"] == method], self.budget)

    def by_stage(self) -> list[list[tuple[str, float]]]:
        """Every method at its headline: those after the backbone, and then the others."""
        stages = self.after(), [name for name in self.specs if name not in self.after()]
        return [[(name, self.headline(name)) for name in stage] for stage in stages]

    def first_seed(self, method: str, budget: float) -> pd.Series:
        return one_row(self.metrics, method=method, budget=budget, seed=self.seeds[0])

    def score(self, method: str, measure: str = "macro_f1") -> pd.Series:
        """At the method's headline: `mean`, and `low` and `high` if there are intervals."""
        if self.intervals.empty:
            mean = self.over_seeds(method, self.headline(method))[measure]
            return pd.Series({"mean": mean, "low": np.nan, "high": np.nan})
        overall = self.intervals[self.intervals["class"].isna()]
        return one_row(overall, method=method, measure=measure)[["mean", "low", "high"]]

    def ranking(self) -> pd.DataFrame:
        """`score` by method, the best first. Those that read the answer are not ranked."""
        scores = {m: self.score(m) for m, spec in self.specs.items() if spec.role != "ceiling"}
        table = pd.DataFrame(scores, ["mean", "low", "high"], dtype=float).T.dropna(subset="mean")
        return table.sort_values("mean", ascending=False, kind="stable")

    def over_seeds(self, method: str, budget: float) -> pd.Series:
        return one_row(self.summary, method=method, budget=budget)

    def difference(self, against: str, budget: float, measure: str) -> pd.Series:
        return one_row(self.differences, against=against, budget=budget, measure=measure)

    def contrast(self, method: str, against: str, budget: float, measure: str) -> pd.Series:
        key = {"method": method, "against": against, "budget": budget, "measure": measure}
        return one_row(self.contrasts, **key)


def scope_line(
    provenance: dict[str, Any], protocol: str, split: str | None = None, backbone: bool = True
) -> str:
    """One line for every caption: which data, protocol and backbone."""
    study, external = provenance["study"], provenance["external"].get(protocol)
    if external:
        data = f"External set {protocol.removeprefix(EXTERNAL)}, models trained on {study['title']}"
    else:
        split = split or provenance["reported_split"][protocol]
        folds = protocol == "strict" and study["folds"]
        data = f"{study['title']}, {protocol} protocol, {split} images"
        data += f" of {folds} folds" if folds else ""
    return f"{data}, {study['backbone']}." if backbone else f"{data}."


def caveats(provenance: dict[str, Any], protocol: str) -> str:
    """What a reader must know of the data: that it is not the real thing, or not all of it."""
    parts = [ORIGIN_NOTES.get(provenance["origin"])]
    if (sources := provenance["study"]["sources"]) and sources["reduce"]:
        parts.append("The images were reduced to 224 pixels.")
    if missing := provenance["missing_images"]:
        parts.append(f"{missing:,} labelled images were missing.")
    parts.append(describe(provenance["external"].get(protocol, provenance)["left_out"]))
    return " ".join(filter(None, parts))


def _floored(budgets: list[float], patches: int) -> str:
    """A sentence on the budgets that keep more than their name says, if any do."""
    if not (raised := [f"{b:g}" for b in budgets if b * patches < min(MIN_TOKENS, patches)]):
        return ""
    share = min(1, MIN_TOKENS / patches)
    return f" Routing keeps {MIN_TOKENS} tokens or more, so {', '.join(raised)} means {share:.2g}."


def files_of(folder: Path) -> list[Path]:
    """What a report reads of a study's saved results."""
    tables = tables_of(read_provenance(folder / PROVENANCE))
    return [*(folder / name for name in (PROVENANCE, *tables)), *timings_in(folder), PUBLISHED]


def load_results(paths: Iterable[Path]) -> list[Results]:
    """By protocol and then by external set, from a study's result files."""
    files = {path.name: path for path in paths}
    provenance = read_provenance(files[PROVENANCE])
    stored = read_tables((files[name] for name in tables_of(provenance)), provenance)
    tables = {Path(name).stem: table for name, table in stored.items()}
    timed = tables["metrics"].query("stage != 'after'")[["method", "budget", "gflops"]]
    if len(timed) and (speed := usable_timing(files.get(SPEED), provenance)) is not None:
        # Other keeps, or another device, leave the exported models as they are.
        wanted = timed.assign(**provenance["compute"])
        if len(wanted.merge(speed[wanted.columns])) == len(wanted):
            tables["speed"] = speed
        else:
            log.warning("%s is of other models, and is left out. %s", SPEED, REMEDY)
    return [Results(name, provenance, tables) for name in tables["lesions"]["protocol"]]


def read_timing(file: Path, provenance: dict[str, Any]) -> pd.DataFrame:
    """speed.csv or frontier.csv, if it is as `bench` left it, and of the study's very models."""
    for fault in faults_by(file.with_name(RECORD), file.stem):
        raise UserError(f"{fault}. {REMEDY}")
    try:
        table = migrate.speed(provenance, read_csv(file)) if file.name == SPEED else read_csv(file)
    except (ValueError, KeyError) as error:
        raise UserError(f"{file} is damaged. {REMEDY}") from error
    if {*table.get("models", [])} != {provenance["models"]}:
        raise UserError(f"{file} is of other models than the study's. {REMEDY}")
    return table


def usable_timing(file: Path | None, provenance: dict[str, Any]) -> pd.DataFrame | None:
    """A report does without one that cannot be quoted, so that it blocks no run."""
    try:
        return read_timing(file, provenance) if file else None
    except UserError as error:
        log.warning("Warning: %s Until then it is left out.", error)
        return None


def one_row(table: pd.DataFrame, /, **key: object) -> pd.Series:
    """All NaN if there is no such row."""
    chosen = (table[column].to_numpy() == value for column, value in key.items())
    return table[np.logical_and.reduce([*chosen])].reset_index(drop=True).reindex([0]).iloc[0]
