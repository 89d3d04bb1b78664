"""Record what a study's results were made from."""

import json
from pathlib import Path
from typing import Any

from medtokenbudget.evaluation.predictions import find_runs
from medtokenbudget.evaluation.provenance import FORMAT, PROVENANCE
from medtokenbudget.pipeline.store import read_stamp


def run(
    out: Path,
    fetched: list[Path],
    backbone: Path,
    manifest: Path,
    masks: Path | None,
    tuning: Path | None,
    predictions: list[Path],
    models: list[Path],
    evaluation: Path,
    settings: dict[str, Any],
    methods: dict[str, Any],
    own_files: dict[str, str],
    code: dict[str, Any],
) -> None:
    """Where things are kept is left out: it differs by machine, and changes no result."""
    summary = json.loads((manifest / "summary.json").read_bytes())
    files = {name: sum_ for entry in fetched for name, sum_ in read_stamp(entry)["files"].items()}
    files.pop("download.json", None)
    named = {"backbone": backbone, "manifest": manifest, "masks": masks, "tuning": tuning}
    facts = ("origin", "images", "missing_images", "classes", "reported_split")
    record = {
        "format": FORMAT,
        **{name: summary[name] for name in facts},
        **settings,
        "inputs": own_files | files,
        "weights": read_stamp(backbone)["files"],
        "methods": {run.method: methods[run.method] for run in find_runs(predictions)},
        **code,
        "artifacts": {name: entry and _place(entry) for name, entry in named.items()}
        | {"predictions": [*map(_place, predictions)]},
        "hardware": sorted({read_stamp(entry)["hardware"] for entry in models}),
        "results": read_stamp(evaluation)["files"],
    }
    (out / PROVENANCE).write_text(json.dumps(record, indent=1) + "\n")


def _place(entry: Path) -> str:
    """Within the store, and within `artifacts/`."""
    return f"{entry.parent.name}/{entry.name}"
