"""Finding a study's results, and reading provenance.json, which carries their format version."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.methods.spec import Spec
from medtokenbudget.project import PROJECT

FORMAT = 3
PROVENANCE = "provenance.json"
UNFINISHED = "UNFINISHED"  # lies among the results while they are being replaced
# These are measured, so they are there only once `snakemake bench` has run.
SPEED, FRONTIER, LEADS = "speed.csv", "frontier.csv", "frontier_leads.csv"
PUBLISHED = PROJECT / "paper/published.csv"  # the paper's own figures
RELEASED_TABLES = (  # all that formats 1 and 2 have
    *("metrics.csv", "summary.csv", "differences.csv", "counts.csv", "lesions.csv"),
    *("classes.csv", "contrasts.csv", "strata.csv", "recall.csv", "leakage.csv"),
    *("merging.csv", "merging_differences.csv", "merging_priors.csv", "claims.csv"),
)
REPORTED_TABLES = (
    *RELEASED_TABLES,
    *("intervals.csv", "roc.csv", "reliability.csv", "training.csv", "unexplored.csv"),
)


def read_provenance(path: Path) -> dict[str, Any]:
    """With each of `methods` as a `Spec`."""
    refuse_unfinished(path.parent)
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error
    if record["format"] > FORMAT:
        raise UserError(f"{path} was written by a newer medtokenbudget.")
    record = {"left_out": {}, "external": {}} | record  # earlier formats have neither
    record["study"].setdefault("claim_budget", 0.3)
    record["methods"] = {name: _spec(name, own) for name, own in record["methods"].items()}
    if isinstance(named := record["artifacts"], dict):  # and they list their artifacts by kind
        runs = [place for places in named.pop("predictions").values() for place in places]
        record["artifacts"] = [*runs, *named.pop("cuts").values(), *filter(None, named.values())]
    return record


def _spec(name: str, recorded: dict[str, Any]) -> Spec:
    """A built-in method goes by today's name, so that it has one in every study."""
    # Earlier formats have only labels and roles, and users' methods only after the backbone.
    known = METHODS.get(name, Spec(name, "after", "own"))
    if "stage" not in recorded:
        return known
    return replace(Spec(**recorded), label=known.label, about=known.about)


def tables_of(record: dict[str, Any]) -> tuple[str, ...]:
    return REPORTED_TABLES if record["format"] >= 3 else RELEASED_TABLES


def artifacts(results: Path, record: dict[str, Any], *steps: str) -> list[Path]:
    places = (results / "artifacts" / place for place in record["artifacts"])
    return [place for place in places if place.parent.name in steps]


def timings_in(results: Path) -> list[Path]:
    return [results / name for name in (SPEED, FRONTIER) if (results / name).exists()]


def models_digest(record: dict[str, Any]) -> str:
    """It changes whenever the frontier's models may have. A letter keeps it text in a CSV file."""
    chosen = record["params"]["budget"], record["study"].get("frontier")
    behind = json.dumps([sorted(record["artifacts"]), *chosen])
    return "m" + hashlib.sha256(behind.encode()).hexdigest()[:15]


def refuse_unfinished(results: Path) -> None:
    if (results / UNFINISHED).exists():
        raise UserError(
            f"{results} is unfinished: a run is replacing its files, or was stopped while it did. "
            "Run the study again to complete it."
        )


def find_results(project: Path) -> list[Path]:
    """The folder of each study that has results, finished or not."""
    marks = [*project.glob(f"results/*/{PROVENANCE}"), *project.glob(f"results/*/{UNFINISHED}")]
    return sorted({mark.parent for mark in marks})
