"""A study's saved results under one protocol, as tables and figures need them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.evaluation.provenance import PROVENANCE, ROUTING_TABLES, read_provenance
from medtokenbudget.spreadsheets import read_csv

ORIGIN_NOTES = {
    "synthetic": "SYNTHETIC images: no evidence about any method.",
    "unofficial": "Unofficial files, which may be a reduced copy of the data.",
}


@dataclass(frozen=True)
class Results:
    protocol: str
    provenance: dict[str, Any]
    metrics: pd.DataFrame
    summary: pd.DataFrame
    differences: pd.DataFrame
    counts: pd.DataFrame
    lesions: pd.DataFrame
    classes: pd.DataFrame
    contrasts: pd.DataFrame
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
    def seeds(self) -> list[int]:
        return self.provenance["params"]["seeds"]

    @property
    def split(self) -> str:
        return self.provenance["reported_split"][self.protocol]

    @property
    def has_masks(self) -> bool:
        return bool(self.counts["reported_masked"].sum())

    @property
    def source(self) -> str:
        return source_line(self.provenance, self.protocol)

    def label(self, method: str) -> str:
        return self.provenance["methods"][method]["label"]

    def methods(self, *roles: str) -> list[str]:
        """Those that ran and have one of these roles, in the order of the roles."""
        specs, ran = self.provenance["methods"], self.metrics["method"].unique()
        return [method for role in roles for method in ran if specs[method]["role"] == role]

    def ran(self, *methods: str) -> list[str]:
        return [method for method in methods if method in self.metrics["method"].to_numpy()]

    def evaluated(self, budgets: Iterable[float]) -> list[float]:
        return [budget for budget in budgets if budget in self.metrics["budget"].to_numpy()]

    def first_seed(self, method: str, budget: float) -> pd.Series:
        return one_row(self.metrics, method=method, budget=budget, seed=self.seeds[0])

    def over_seeds(self, method: str, budget: float) -> pd.Series:
        return one_row(self.summary, method=method, budget=budget)

    def difference(self, against: str, budget: float, measure: str) -> pd.Series:
        return one_row(self.differences, against=against, budget=budget, measure=measure)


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


def load_results(files: dict[str, Path]) -> list[Results]:
    provenance = read_provenance(files[PROVENANCE])
    tables = {Path(name).stem: read_csv(files[name]) for name in ROUTING_TABLES}
    return [
        Results(
            protocol, provenance, **{k: t[t["protocol"] == protocol] for k, t in tables.items()}
        )
        for protocol in tables["metrics"]["protocol"].unique()
    ]


def one_row(table: pd.DataFrame, **key: object) -> pd.Series:
    """All NaN if there is no such row."""
    for column, value in key.items():
        table = table[table[column] == value]
    return table.reset_index(drop=True).reindex([0]).iloc[0]
