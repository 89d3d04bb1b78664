"""The result tables as files. One that would have no row is not written, and reads as empty."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from medtokenbudget import migrate
from medtokenbudget.evaluation import contrasts, curves, subgroups
from medtokenbudget.evaluation.bootstrap import ESTIMATE
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.methods.priors import PRIORS
from medtokenbudget.spreadsheets import read_csv, write_csv

Tables = dict[str, pd.DataFrame]  # by file name
_RUN, _MEAN = ["protocol", "method", "seed", "budget"], ["protocol", "method", "budget"]
COLUMNS = {
    "metrics.csv": [*_RUN, *MEASURES, "stage"],
    "contrasts.csv": contrasts.COLUMNS,
    "differences.csv": ["protocol", *contrasts.COMPARISON, "seeds", "mean", "sd", "low", "high"],
    "merging_priors.csv": [*PRIORS, "log_loss", "accuracy", "spread", "used_by", "fold"],
    "unexplored.csv": contrasts.COLUMNS[:-2],
    "strata.csv": [*_MEAN, "by", "level", "images", *subgroups.COLUMNS],
    "recall.csv": [*_MEAN, "class", "recall"],
    "leakage.csv": [*_MEAN, "class", "seen", "unseen", "recall_seen", "recall_unseen", *ESTIMATE],
    "intervals.csv": [*_MEAN, "class", "measure", *ESTIMATE[:3]],
    "roc.csv": [*_MEAN, "class", "specificity", "sensitivity"],
    "reliability.csv": [*_MEAN, "bin", "images", "confidence", "accuracy"],
    "curves.csv": ["protocol", "method", *curves.RUN, *curves.EPOCH],
    "training.csv": ["protocol", "method", *curves.RUN, *curves.OUTCOME],
}


def write_tables(out: Path, tables: Mapping[str, pd.DataFrame], origin: str) -> Tables:
    """Each with the data's origin. Returns them as they read back, which is rounded."""
    found = {name: table.assign(origin=origin) for name, table in tables.items()}
    for name in [name for name in found if len(found[name])]:
        write_csv(found[name], out / name)
        found[name] = read_csv(out / name)
    return found


def read_tables(files: Iterable[Path], record: dict[str, Any]) -> Tables:
    """In today's format. `record` is the run's provenance."""
    empty = {name: pd.DataFrame(columns=[*COLUMNS[name], "origin"]) for name in COLUMNS}
    return empty | migrate.tables(record, {file.name: read_csv(file) for file in files})
