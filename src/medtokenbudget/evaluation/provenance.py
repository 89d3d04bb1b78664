"""Finding a study's results, and reading provenance.json."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from medtokenbudget import migrate
from medtokenbudget.errors import UserError
from medtokenbudget.methods.registry import METHODS
from medtokenbudget.methods.spec import Spec
from medtokenbudget.project import PROJECT

FORMAT = migrate.RESULTS_FORMAT
PROVENANCE = "provenance.json"
UNFINISHED = "UNFINISHED"  # lies among the results while they are being replaced
# These are measured, so they are there only once `snakemake bench` has run.
TIMINGS = SPEED, FRONTIER, LEADS = "speed.csv", "frontier.csv", "frontier_leads.csv"
PUBLISHED = PROJECT / "paper/published.csv"  # the paper's own figures
PROBABILITIES = "probabilities.safetensors.xz"
REPORTED_TABLES = (
    *("metrics.csv", "differences.csv", "counts.csv", "lesions.csv"),
    *("classes.csv", "contrasts.csv", "strata.csv", "recall.csv", "leakage.csv"),
    *("merging_priors.csv", "claims.csv"),
    *("intervals.csv", "roc.csv", "reliability.csv", "training.csv", "unexplored.csv"),
)
# All that the step `evaluate` writes.
_OTHER_TABLES = "summary.csv", "curves.csv", "predictions.csv"
RESULT_FILES = (*REPORTED_TABLES, *_OTHER_TABLES, "metrics.json", PROBABILITIES)
# What it has of the manifest's summary.
OF_THE_DATA = ["origin", "images", "missing_images", "left_out", "classes", "reported_split"]
OF_THE_DATA += ["external", "data", "leakage_check"]


def read_provenance(path: Path) -> dict[str, Any]:
    """In today's format, with each of `methods` as a `Spec`."""
    refuse_unfinished(path.parent)
    try:
        record = migrate.provenance(json.loads(path.read_bytes()), path)
        record["methods"] = {name: _spec(name, spec) for name, spec in record["methods"].items()}
    except UserError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged: {error}. Run the study again.") from error
    return record


def _spec(name: str, recorded: dict[str, Any]) -> Spec:
    """A built-in method goes by today's name, so that it has one in every study."""
    known = METHODS.get(name, Spec(name, "after", "own"))
    return replace(Spec(**recorded), label=known.label, about=known.about)


def tables_of(record: dict[str, Any]) -> tuple[str, ...]:
    """Those that the run wrote, and that a report reads."""
    reported = (*REPORTED_TABLES, *migrate.JOINED)
    return tuple(name for name in reported if name in record["results"])


def artifacts(results: Path, record: dict[str, Any], *steps: str) -> list[Path]:
    """An entry's step is the first part of its path."""
    places = (place for place in record["artifacts"] if place.partition("/")[0] in steps)
    return [results / "artifacts" / place for place in places]


def timings_in(results: Path) -> list[Path]:
    return [results / name for name in (SPEED, FRONTIER) if (results / name).exists()]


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
