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
from medtokenbudget.result_files import PROVENANCE, TIMINGS, UNREPORTED

FORMAT = migrate.RESULTS_FORMAT
UNFINISHED = "UNFINISHED"  # lies among the results while they are being replaced
PUBLISHED = PROJECT / "paper/published.csv"  # the paper's own figures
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


def tables_of(record: dict[str, Any]) -> list[str]:
    """Those that the run wrote, and that a report reads."""
    return [name for name in record["results"] if name not in UNREPORTED]


def artifacts(results: Path, record: dict[str, Any], *steps: str) -> list[Path]:
    """An entry's step is the first part of its path."""
    places = (place for place in record["artifacts"] if place.partition("/")[0] in steps)
    return [results / "artifacts" / place for place in places]


def timings_in(results: Path) -> list[Path]:
    return [results / name for name in TIMINGS if (results / name).exists()]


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
