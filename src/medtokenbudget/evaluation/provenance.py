"""Finding a study's results, and reading provenance.json, which carries their format version."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError

FORMAT = 2
PROVENANCE = "provenance.json"
SPEED = "speed.csv"  # measured, so there only once `snakemake bench` has run
PUBLISHED = "published.csv"  # the paper's own figures, in paper/
CLAIMS_FILE = "claims.csv"
ROUTING_TABLES = (
    *("metrics.csv", "summary.csv", "differences.csv", "counts.csv", "lesions.csv"),
    *("classes.csv", "contrasts.csv", "strata.csv", "recall.csv", "leakage.csv"),
)
MERGING_TABLES = ("merging.csv", "merging_differences.csv", "merging_priors.csv")
REPORTED_TABLES = (*ROUTING_TABLES, *MERGING_TABLES, CLAIMS_FILE)


def read_provenance(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error
    if record["format"] > FORMAT:
        raise UserError(f"{path} was written by a newer medtokenbudget.")
    return record


def find_results(project: Path) -> list[Path]:
    """The folder of each study that has results."""
    return sorted(path.parent for path in project.glob(f"results/*/{PROVENANCE}"))


def headline_keep(keeps: Iterable[float], budget: float) -> float:
    """The nearest to `budget`. Adding a `keep` would run the backbone, which `budget` must not."""
    return min(keeps, key=lambda keep: round(abs(keep - budget), 9), default=1.0)
