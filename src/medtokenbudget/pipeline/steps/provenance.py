"""Record what a study's results were made from."""

import json
from pathlib import Path
from typing import Any

from medtokenbudget.pipeline.store import read_stamp


def run(out: Path, record: dict[str, Any], models: list[Path], evaluation: Path) -> None:
    hardware = sorted({read_stamp(entry)["hardware"] for entry in models})
    results = read_stamp(evaluation)["files"]
    text = json.dumps(record | {"hardware": hardware, "results": results}, indent=1)
    (out / "provenance.json").write_text(text + "\n")
