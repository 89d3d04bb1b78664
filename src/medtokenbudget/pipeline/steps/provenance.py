"""Record what a study's results were made from."""

import json
from pathlib import Path
from typing import Any

from medtokenbudget.pipeline.store import read_stamp


def run(out: Path, record: dict[str, Any], models: list[Path]) -> None:
    hardware = sorted({read_stamp(entry)["hardware"] for entry in models})
    text = json.dumps(record | {"hardware": hardware}, indent=1)
    (out / "provenance.json").write_text(text + "\n")
