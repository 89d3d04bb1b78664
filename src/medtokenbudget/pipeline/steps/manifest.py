"""Write the manifest, and one small file for each thing that a later step needs from it.

Later steps are keyed by those files' checksums, so a changed label extracts no features again.
"""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from medtokenbudget.data.external import External, read_external
from medtokenbudget.data.files import as_paths
from medtokenbudget.data.manifest import apply_folds, apply_protocol, to_targets
from medtokenbudget.data.omissions import describe
from medtokenbudget.data.parts import EXTERNAL, fold_names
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
    folds: int | None,
    external: dict[str, External],
) -> None:
    """Images may be missing only from one of `downloads` that was accepted as unofficial."""
    notes = {entry: json.loads((entry / "download.json").read_bytes()) for entry in downloads}
    unofficial = [entry for entry, note in notes.items() if not note["official"]]
    try:
        labelled = join_sources(sources)
    except UserError as error:
        raise UserError(_with_keys(error)) from error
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

    listed = rows[["file", "checksum"]].to_numpy().tolist()
    outlines = [_outline(row) if row.mask_file else None for row in rows.itertuples()]
    (out / "masks.json").write_text(json.dumps(outlines))
    shards = _write_shards(out, "all", listed, shard_size)

    def write_listings(fold: str, targets: Targets) -> None:
        """Of the images that the methods before and inside the backbone read."""
        tuning = _sample(targets.val, tuning_images)
        shown = _sample(np.flatnonzero(targets.mask_shown), MOST_SCORER_IMAGES)
        tested, tried = ([listed[row] for row in own] for own in (targets.reported, tuning))
        shards.update(_write_shards(out, f"test{fold}", tested, shard_size))
        shards.update(_write_shards(out, f"tuning{fold}", tried, len(listed)))
        (out / f"tuning-rows{fold}.json").write_text(json.dumps(tuning))
        (out / f"shown{fold}.json").write_text(json.dumps([listed[row] for row in shown]))
        (out / f"shown-masks{fold}.json").write_text(json.dumps([outlines[row] for row in shown]))

    masked, reported_split = {}, {}
    for protocol in protocols:
        # Split first, so that an image falls where it does in the full data set.
        count = folds if protocol == "strict" else None
        splits = apply_folds(labelled, count) if count else [apply_protocol(labelled, protocol)]
        splits = [own[present].reset_index(drop=True).assign(label=rows["label"]) for own in splits]
        write_csv(splits[0], out / f"{protocol}.csv")
        for fold, manifest in zip(fold_names(count), splits, strict=True):
            targets = to_targets(manifest, shown_masks)
            if count and "test" not in set(manifest["split"]):
                raise UserError(f"There are too few lesions or patients for {count} folds.")
            targets.save(out / f"{protocol}{fold}.safetensors")
            if protocol == "strict":
                write_listings(fold, targets)
        masked[protocol] = int(splits[0]["has_mask"].sum())
        reported_split[protocol] = "test" if "test" in set(splits[0]["split"]) else "validation"

    others = {}
    for name, given in external.items():
        try:
            found, targets = read_external(given, rows)
        except UserError as error:
            raise UserError(f"In the external set {name}: {_with_keys(error)}") from error
        protocol = EXTERNAL + name
        write_csv(found[["image", "label", "group", "row", "file"]], out / f"{protocol}.csv")
        targets.save(out / f"{protocol}.safetensors")
        files = found[["file", "checksum"]].to_numpy().tolist()
        shards |= _write_shards(out, f"all-{protocol}", files, shard_size)
        classes = list(found["label"].cat.categories)
        others[protocol] = {"images": len(found), "classes": classes} | found.attrs

    summary = {
        "origin": "unofficial" if unofficial else origin,
        "images": len(rows),
        "missing_images": len(labelled) - len(rows),
        "left_out": left_out,
        "classes": list(rows["label"].cat.categories),
        "masked": masked,
        "reported_split": reported_split,
        "external": others,
    }
    (out / "summary.json").write_text(json.dumps(summary | {"shards": shards}))


def _with_keys(error: UserError) -> str:
    return f"{error}{AS_KEYS * (' --' in str(error))}"


def _write_shards(out: Path, name: str, listed: list[list[str]], size: int) -> dict[str, list[int]]:
    """Returns the size of each, under `name`."""
    shards = [listed[start : start + size] for start in range(0, len(listed), size)]
    for number, shard in enumerate(shards):
        (out / f"{name}-{number:04d}.json").write_text(json.dumps(shard))
    return {name: [len(shard) for shard in shards]}


def _outline(row: Any) -> dict[str, Any]:
    """Where a row's masks are, and how to read them."""
    return {"source": row.mask_source, "files": row.mask_files, "image_checksum": row.checksum}


def _sample(rows: Rows, most: int) -> list[int]:
    return sorted(np.random.RandomState(SEED).permutation(rows)[:most].tolist())
