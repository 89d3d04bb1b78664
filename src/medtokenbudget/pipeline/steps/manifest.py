"""Write the manifest, and one small file for each thing that a later step needs from it.

Later steps are keyed by those files' checksums, so a changed label extracts no features again.
"""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from medtokenbudget.data.files import as_paths
from medtokenbudget.data.manifest import apply_protocol, to_targets
from medtokenbudget.data.omissions import describe
from medtokenbudget.data.sources import Sources, join_sources, missing_images
from medtokenbudget.data.splits import SEED
from medtokenbudget.data.targets import Rows, Targets
from medtokenbudget.errors import UserError
from medtokenbudget.spreadsheets import write_csv

log = logging.getLogger(__name__)

MOST_SCORER_IMAGES = 1000  # a scorer holds them all in memory
AS_KEYS = "\nIn params.yaml, options are keys of `sources`, such as `leave_out: [rare]`."


def run(
    out: Path,
    sources: Sources,
    downloads: list[Path],
    origin: str,
    protocols: list[str],
    shown_masks: int | None,
    shard_size: int,
    tuning_images: int,
) -> None:
    """Images may be missing only from one of `downloads` that was accepted as unofficial."""
    notes = {entry: json.loads((entry / "download.json").read_bytes()) for entry in downloads}
    unofficial = [entry for entry, note in notes.items() if not note["official"]]
    try:
        labelled = join_sources(sources)
    except UserError as error:
        raise UserError(f"{error}{AS_KEYS * (' --' in str(error))}") from error
    if problem := missing_images(labelled):
        if not any(path.parent in unofficial for path in as_paths(sources.images)):
            raise UserError(problem + AS_KEYS)
        log.warning(
            "%d labelled images are not in the archive, and are left out.",
            (labelled["file"] == "").sum(),
        )
    if left_out := labelled.attrs["left_out"]:
        log.warning("%s", describe(left_out))
    present = labelled["file"] != ""
    rows = labelled[present].reset_index(drop=True)
    rows["label"] = rows["label"].cat.remove_unused_categories()

    masked, reported_split = {}, {}
    for protocol in protocols:
        # Split first, so that an image falls where it does in the full data set.
        manifest = apply_protocol(labelled, protocol)[present].reset_index(drop=True)
        manifest["label"] = rows["label"]
        write_csv(manifest, out / f"{protocol}.csv")
        targets = to_targets(manifest, shown_masks)
        targets.save(out / f"{protocol}.safetensors")
        masked[protocol] = int(targets.has_mask.sum())
        reported_split[protocol] = "test" if "test" in set(manifest["split"]) else "validation"

    listed = rows[["file", "checksum"]].to_numpy().tolist()
    outlines = [_outline(row) if row.mask_file else None for row in rows.itertuples()]
    (out / "masks.json").write_text(json.dumps(outlines))
    shards = {"all": _write_shards(out / "all", listed, shard_size)}
    if "strict" in protocols:
        targets = Targets.load(out / "strict.safetensors")
        tested = [listed[row] for row in targets.reported]
        shards["test"] = _write_shards(out / "test", tested, shard_size)
        tuning = _sample(targets.val, tuning_images)
        shown = _sample(np.flatnonzero(targets.mask_shown), MOST_SCORER_IMAGES)
        tried = [listed[row] for row in tuning]
        shards["tuning"] = _write_shards(out / "tuning", tried, len(listed))
        (out / "tuning-rows.json").write_text(json.dumps(tuning))
        (out / "shown.json").write_text(json.dumps([listed[row] for row in shown]))
        (out / "shown-masks.json").write_text(json.dumps([outlines[row] for row in shown]))

    summary = {
        "origin": "unofficial" if unofficial else origin,
        "images": len(rows),
        "missing_images": len(labelled) - len(rows),
        "left_out": left_out,
        "classes": list(rows["label"].cat.categories),
        "masked": masked,
        "reported_split": reported_split,
    }
    (out / "summary.json").write_text(json.dumps(summary | {"shards": shards}))


def _write_shards(stem: Path, listed: list[list[str]], size: int) -> list[int]:
    """Returns the size of each."""
    shards = [listed[start : start + size] for start in range(0, len(listed), size)]
    for number, shard in enumerate(shards):
        Path(f"{stem}-{number:04d}.json").write_text(json.dumps(shard))
    return [len(shard) for shard in shards]


def _outline(row: Any) -> dict[str, Any]:
    """Where a row's masks are, and how to read them."""
    return {"source": row.mask_source, "files": row.mask_files, "image_checksum": row.checksum}


def _sample(rows: Rows, most: int) -> list[int]:
    return sorted(np.random.RandomState(SEED).permutation(rows)[:most].tolist())
