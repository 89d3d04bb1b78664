"""Record what the results were made from."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from medtokenbudget.backbone.checkpoint import COMMIT
from medtokenbudget.data.official.digests import digest_of
from medtokenbudget.evaluation.provenance import FORMAT, OF_THE_DATA
from medtokenbudget.folders import Folder
from medtokenbudget.pipeline.fingerprints import digest
from medtokenbudget.pipeline.store import read_receipt
from medtokenbudget.result_files import PROVENANCE


def run(
    out: Path,
    data: list[Folder] | None,
    manifest: Path,
    backbone: Path,
    candidate_backbones: list[Path] | None,
    masks: Path | None,
    passes: list[Folder],
    archived: list[Folder],
    exports: list[Path] | None,
    evaluation: Folder,
    record: dict[str, Any],
    own_files: dict[str, str],
) -> None:
    """Adds what only the finished jobs can say to the `record` of settings."""
    summary = json.loads((manifest / "summary.json").read_bytes())
    record = {"format": FORMAT} | {name: summary[name] for name in OF_THE_DATA} | record
    if masks:  # as patches, since the same masks are shipped in several encodings
        record["data"]["masks"] = digest_of(np.load(masks)[0].tobytes())
    record["inputs"] = own_files
    for folder in data or []:
        if folder.parent.name == "downloads" or folder.name == "synthesize":
            record["inputs"] |= read_receipt(folder)["files"]
    record["inputs"].pop("download.json", None)
    record["weights"] = json.loads((backbone / "weights.json").read_bytes())
    record["study"]["revision"] = json.loads((backbone / COMMIT).read_bytes())
    for folder in candidate_backbones or []:
        checksums = json.loads((folder / "weights.json").read_bytes())
        record["weights"] |= {f"{folder.name}/{name}": checksums[name] for name in checksums}
        commit = json.loads((folder / COMMIT).read_bytes())
        record["study"]["fine_tuning"][folder.name]["revision"] = commit

    folders = [*(data or []), backbone, manifest, *passes, *archived, evaluation]
    codes = [code for folder in folders if (code := read_receipt(folder)["code"])]
    record["libraries"] = dict(sorted(item for code in codes for item in code["libraries"].items()))
    record["code"] = {shlex.join([c["step"], *c["methods"]]): c["source"] for c in codes}
    record["hardware"] = sorted({read_receipt(folder)["hardware"] for folder in archived})
    kept = [backbone, manifest, *archived]
    record["artifacts"] = [folder.relative_to(manifest.parent).as_posix() for folder in kept]
    models = [read_receipt(folder)["files"] for folder in [manifest, *(exports or [])]]
    record["models"] = "m" + digest([models, record["study"]["frontier"]])  # text in a CSV file too
    record["results"] = read_receipt(evaluation)["files"]
    (out / PROVENANCE).write_text(json.dumps(record, indent=1) + "\n")
