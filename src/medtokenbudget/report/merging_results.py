"""A study's saved results for the methods inside the backbone."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget.evaluation.provenance import (
    MERGING_TABLES,
    PROVENANCE,
    SPEED,
    headline_keep,
    read_provenance,
)
from medtokenbudget.methods import REFITTED
from medtokenbudget.report.results import one_row, source_line
from medtokenbudget.spreadsheets import read_csv

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MergingResults:
    provenance: dict[str, Any]
    metrics: pd.DataFrame
    differences: pd.DataFrame
    priors: pd.DataFrame
    speed: pd.DataFrame | None

    @property
    def source(self) -> str:
        return source_line(self.provenance, "strict")

    @property
    def methods(self) -> list[str]:
        """Those that use the unreduced model's classifier."""
        return [m for m in self.metrics["method"].unique()[1:] if m not in REFITTED]

    @property
    def refitted(self) -> list[str]:
        return [m for m in self.metrics["method"].unique() if m in REFITTED]

    @property
    def keeps(self) -> list[float]:
        return self.provenance["study"]["keeps"]

    @property
    def headline_keep(self) -> float:
        return headline_keep(self.keeps, self.provenance["params"]["budget"])

    @property
    def timed_on(self) -> str:
        if self.speed is None:
            return "Not timed: run snakemake bench."
        return "Timed on {hardware}: {device}, {precision}, {threads} thread(s).".format_map(
            self.speed.iloc[0]
        )

    @cached_property
    def means(self) -> pd.DataFrame:
        """Over seeds, by method and `budget`, with the timings if there are any."""
        groups = self.metrics.groupby(["method", "budget"], sort=False)
        means = groups.mean(numeric_only=True).join(
            groups[["accuracy", "macro_f1"]].std().add_suffix("_sd")
        )
        if self.speed is not None:
            means = means.join(self.speed.set_index(["method", "budget"]).drop(columns="gflops"))
        return means.reset_index()

    def label(self, method: str) -> str:
        return self.provenance["methods"][method]["label"]

    def mean(self, method: str, keep: float) -> pd.Series:
        return one_row(self.means, method=method, budget=keep)

    def difference(self, method: str, against: str, keep: float, measure: str) -> pd.Series:
        key = {"method": method, "against": against, "budget": keep, "measure": measure}
        return one_row(self.differences, **key)


def load_merging_results(files: dict[str, Path]) -> MergingResults | None:
    """None if the study ran no such method."""
    metrics, differences, priors = (read_csv(files[name]) for name in MERGING_TABLES)
    if metrics.empty:
        return None
    provenance = read_provenance(files[PROVENANCE])
    speed = read_csv(files[SPEED]) if SPEED in files else None
    if speed is not None and not _times_these_models(speed, metrics, provenance["compute"]):
        log.warning("%s is of other models, and is left out. Run `snakemake bench`.", files[SPEED])
        speed = None
    return MergingResults(provenance, metrics, differences, priors, speed)


def _times_these_models(
    speed: pd.DataFrame, metrics: pd.DataFrame, compute: dict[str, Any]
) -> bool:
    """Another backbone, image size or schedule would show in the FLOPs."""
    wanted = metrics[["method", "budget", "gflops"]].assign(**compute)
    return len(wanted.merge(speed[wanted.columns])) == len(wanted)
