"""Finding a study's results, and reading provenance.json, which carries their format version."""

import json
from pathlib import Path
from typing import Any

from medtokenbudget.errors import UserError

FORMAT = 1
PROVENANCE = "provenance.json"
REPORTED_TABLES = ("metrics.csv", "summary.csv", "differences.csv", "counts.csv", "lesions.csv")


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
