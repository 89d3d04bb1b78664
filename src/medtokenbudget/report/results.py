"""A study's saved results under one protocol, as tables and figures need them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget.evaluation.provenance import PROVENANCE, REPORTED_TABLES, SPEED, read_provenance
from medtokenbudget.evaluation.statistics import summarise
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.methods.spec import Spec
from medtokenbudget.report.table import Table
from medtokenbudget.spreadsheets import read_csv

log = logging.getLogger(__name__)

ORIGIN_NOTES = {
    "synthetic": "SYNTHETIC images: no evidence about any method.",
    "unofficial": "Unofficial files, which may be a reduced copy of the data.",
}


@dataclass(frozen=True)
class Results:
    """Every table has the methods of every stage. `budget` is `keep` where that applies."""

    protocol: str
    provenance: dict[str, Any]
    priors: pd.DataFrame
    speed: pd.DataFrame | None
    metrics: pd.DataFrame
    summary: pd.DataFrame  # over seeds, with the timings if there are any
    differences: pd.DataFrame  # paired by seed
    contrasts: pd.DataFrame  # under the bootstrap
    counts: pd.DataFrame
    lesions: pd.DataFrame
    classes: pd.DataFrame
    strata: pd.DataFrame
    recall: pd.DataFrame
    leakage: pd.DataFrame

    @property
    def budget(self) -> float:
        return self.provenance["params"]["budget"]

    @property
    def budgets(self) -> list[float]:
        return self.provenance["params"]["budgets"]

    @property
    def keeps(self) -> list[float]:
        return self.provenance["study"]["keeps"]

    @property
    def seeds(self) -> list[int]:
        return self.provenance["params"]["seeds"]

    @property
    def split(self) -> str:
        return self.provenance["reported_split"][self.protocol]

    @property
    def source(self) -> str:
        return source_line(self.provenance, self.protocol)

    @property
    def timed_on(self) -> str:
        if self.speed is None:
            return "Not timed: run snakemake bench."
        setting = self.speed.iloc[0]
        return "Timed on {hardware}: {device}, {precision}, {threads} thread(s).".format_map(
            setting
        )

    @cached_property
    def specs(self) -> dict[str, Spec]:
        """Of the methods that ran."""
        return {name: self.provenance["methods"][name] for name in self.metrics["method"].unique()}

    @property
    def unreduced(self) -> str:
        return next(name for name, spec in self.specs.items() if spec.role == "reference")

    @property
    def borrowing(self) -> list[str]:
        """The methods that use the unreduced model's classifier."""
        return [name for name, spec in self.specs.items() if spec.classifier]

    @property
    def refitted(self) -> list[str]:
        """The other methods that cut the backbone's work."""
        own = (name for name, spec in self.specs.items() if not (spec.after or spec.classifier))
        return [name for name in own if name != self.unreduced]

    @property
    def own(self) -> list[str]:
        """The user's methods."""
        return [name for name, spec in self.specs.items() if spec.role == "own"]

    def after(self, *roles: str) -> list[str]:
        """The methods after the backbone: all, or those with these roles, in the roles' order."""
        specs = {name: spec for name, spec in self.specs.items() if spec.after}
        return [n for role in roles for n in specs if specs[n].role == role] if roles else [*specs]

    def sourced(self, tables: Iterable[Table]) -> list[Table]:
        return [replace(table, source=table.source or self.source) for table in tables]

    def label(self, method: str) -> str:
        return self.provenance["methods"][method].label

    def ran(self, *methods: str) -> list[str]:
        return [*filter(self.specs.__contains__, methods)]

    def evaluated(self, budgets: Iterable[float]) -> list[float]:
        return [budget for budget in budgets if budget in (*self.budgets, self.budget)]

    def headline(self, method: str) -> float:
        """`budget`, or the nearest that the method has."""
        return nearest(self.metrics["budget"][self.metrics["method"] == method], self.budget)

    def first_seed(self, method: str, budget: float) -> pd.Series:
        return one_row(self.metrics, method=method, budget=budget, seed=self.seeds[0])

    def over_seeds(self, method: str, budget: float) -> pd.Series:
        return one_row(self.summary, method=method, budget=budget)

    def difference(self, against: str, budget: float, measure: str) -> pd.Series:
        return one_row(self.differences, against=against, budget=budget, measure=measure)

    def contrast(self, method: str, against: str, budget: float, measure: str) -> pd.Series:
        key = {"method": method, "against": against, "budget": budget, "measure": measure}
        return one_row(self.contrasts, **key)


def source_line(provenance: dict[str, Any], protocol: str, split: str | None = None) -> str:
    """One line for every caption: which data, protocol and backbone."""
    study, split = provenance["study"], split or provenance["reported_split"][protocol]
    missing = provenance["missing_images"]
    parts = [
        f"{study['title']}, {protocol} protocol, {split} images, {study['backbone']}.",
        ORIGIN_NOTES.get(provenance["origin"]),
        f"{missing:,} labelled images were missing." if missing else None,
    ]
    return " ".join(filter(None, parts))


def load_results(paths: Iterable[Path]) -> list[Results]:
    """By protocol, from a study's result files."""
    files = {path.name: path for path in paths}
    provenance = read_provenance(files[PROVENANCE])
    tables = {Path(name).stem: read_csv(files[name]) for name in REPORTED_TABLES}
    timed, within = _timings(files.get(SPEED), tables["merging"], provenance), tables["merging"]
    means = summarise(within)
    if timed is not None:
        means = means.merge(timed.drop(columns="gflops"), on=["method", "budget"])
    more = {"metrics": within, "summary": means, "contrasts": tables["merging_differences"]}
    for name, rows in more.items():
        parts = tables[name], rows
        columns = dict.fromkeys(column for part in parts for column in part)
        tables[name] = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
        tables[name] = tables[name].reindex(columns=[*columns])
    names = [field.name for field in fields(Results) if field.name in tables]
    return [
        Results(
            protocol,
            provenance,
            tables["merging_priors"],
            timed,
            **{name: tables[name][tables[name]["protocol"] == protocol] for name in names},
        )
        for protocol in tables["metrics"]["protocol"].unique()
    ]


def one_row(table: pd.DataFrame, **key: object) -> pd.Series:
    """All NaN if there is no such row."""
    chosen = (table[column].to_numpy() == value for column, value in key.items())
    return table[np.logical_and.reduce([*chosen])].reset_index(drop=True).reindex([0]).iloc[0]


def _timings(
    file: Path | None, within: pd.DataFrame, record: dict[str, Any]
) -> pd.DataFrame | None:
    if file is None or within.empty:
        return None
    # Another backbone, image size or schedule would show in the FLOPs.
    speed, wanted = (
        read_csv(file),
        within[["method", "budget", "gflops"]].assign(**record["compute"]),
    )
    if len(wanted.merge(speed[wanted.columns])) == len(wanted):
        return speed
    log.warning("%s is of other models, and is left out. Run `snakemake bench`.", file)
    return None
