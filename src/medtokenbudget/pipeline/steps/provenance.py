"""Record what a study's results were made from."""

import json
from pathlib import Path
from typing import Any

from medtokenbudget.evaluation.provenance import FORMAT, PROVENANCE
from medtokenbudget.migrate import models_digest
from medtokenbudget.pipeline.store import read_stamp


def run(out: Path, archived: list[Path], evaluation: Path, record: dict[str, Any]) -> None:
    """Adds what only the finished entries can say to the `record` of settings and code."""
    archived = [path if path.is_dir() else path.parent for path in archived]

    def made_by(*steps: str) -> list[Path]:
        return [entry for entry in archived if entry.parent.name in steps]

    summary = json.loads((made_by("manifest")[0] / "summary.json").read_bytes())
    for entry in made_by("download", "synthesize"):
        record["inputs"] |= read_stamp(entry)["files"]
    record["inputs"].pop("download.json", None)
    facts = ("origin", "images", "missing_images", "left_out", "classes", "reported_split")
    record = {"format": FORMAT} | {name: summary[name] for name in (*facts, "external")} | record
    record["weights"] = read_stamp(made_by("backbone")[0])["files"]
    record["artifacts"] = [f"{entry.parent.name}/{entry.name}" for entry in archived]
    models = made_by("train", "predict", "probe", "classify", "fine_tune", "infer")
    record["hardware"] = sorted({read_stamp(entry)["hardware"] for entry in models})
    record["results"] = read_stamp(evaluation)["files"]
    record |= {"data": {}, "models": models_digest(record)}
    (out / PROVENANCE).write_text(json.dumps(record, indent=1) + "\n")
