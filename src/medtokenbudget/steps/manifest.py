"""Write the manifest, and one small file for each thing that a later step needs from it.

Later jobs depend on those files' contents, so a changed label extracts no features again.
"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from medtokenbudget.data.digests import describe_inputs, digest_rows
from medtokenbudget.data.external import External, read_external
from medtokenbudget.data.files import as_paths
from medtokenbudget.data.listings import PLACES
from medtokenbudget.data.manifest import apply_folds, apply_protocol, to_targets
from medtokenbudget.data.omissions import describe
from medtokenbudget.data.parts import EXTERNAL, fold_names
from medtokenbudget.data.sources import Sources, join_sources, missing_images
from medtokenbudget.data.splits import SEED
from medtokenbudget.data.targets import Rows, Targets
from medtokenbudget.errors import UserError
from medtokenbudget.folders import Folder
from medtokenbudget.spreadsheets import write_csv

log = logging.getLogger(__name__)

MOST_SCORER_IMAGES = 1000  # a scorer holds them all in memory
AS_KEYS = "\nIn params.yaml, options are keys of `sources`, such as `leave_out: [rare]`."


def run(
    out: Path,
    sources: Sources,
    downloads: list[Folder] | None,
    origin: str,
    protocols: list[str],
    shown_masks: int | None,
    shard_size: int,
    tuning_images: int,
    folds: int | None,
    external: dict[str, External],
    pinned: dict[str, str],
) -> None:
    """Images may be missing only from one of `downloads` that was accepted as unofficial."""
    unofficial = [folder.name for folder in downloads or [] if not _is_official(folder)]
    try:
        labelled = join_sources(sources)
    except UserError as error:
        raise UserError(_with_keys(error)) from error
    if problem := missing_images(labelled):
        if not any(path.name in unofficial for path in as_paths(sources.images)):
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
    listings, images = _Listings(out), as_paths(sources.images)
    listings.write("masks", outlines, sources.masks)
    listings.write_shards("all", listed, shard_size, images)

    def write_listings(fold: str, targets: Targets) -> None:
        """Of the images that the methods before and inside the backbone read."""
        tuning = _sample(targets.val, tuning_images)
        shown = _sample(np.flatnonzero(targets.mask_shown), MOST_SCORER_IMAGES)
        tested, tried = ([listed[row] for row in part] for part in (targets.reported, tuning))
        listings.write_shards(f"test{fold}", tested, shard_size, images)
        listings.write_shards(f"tuning{fold}", tried, len(listed), images)
        listings.write(f"shown{fold}", [listed[row] for row in shown], images)
        listings.write(f"shown-masks{fold}", [outlines[row] for row in shown], sources.masks)
        (out / f"tuning-rows{fold}.json").write_text(json.dumps(tuning))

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

    groups = labelled["group"].factorize()[0]
    digests = {"images": digest_rows(rows[["checksum"]])}
    digests["labels"] = digest_rows(labelled[["label"]].assign(group=groups, present=present))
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
        listings.write_shards(f"all-{protocol}", files, shard_size, as_paths(given.images))
        digests[protocol] = digest_rows(found[["checksum", "label"]])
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
        "data": digests,
        "shards": listings.shards,
    }
    (out / "summary.json").write_text(json.dumps(summary))
    (out / PLACES).write_text(json.dumps(listings.places))
    known = {name: pinned[name] for name in pinned if name != "masks"}  # those are read later
    if known and digests != known:
        log.warning("Note: %s", describe_inputs(digests, known))


class _Listings:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.places: dict[str, list[str]] = {}
        self.shards: dict[str, list[int]] = {}  # the size of each

    def write(self, name: str, listed: list[Any], places: Sequence[Path]) -> None:
        (self.out / f"{name}.json").write_text(json.dumps(listed))
        self.places[f"{name}.json"] = [*map(str, places)]

    def write_shards(self, name: str, listed: list[Any], size: int, places: list[Path]) -> None:
        shards = [listed[start : start + size] for start in range(0, len(listed), size)]
        for number, shard in enumerate(shards):
            self.write(f"{name}-{number:04d}", shard, places)
        self.shards[name] = [len(shard) for shard in shards]


def _is_official(download: Path) -> bool:
    return json.loads((download / "download.json").read_bytes())["official"]


def _with_keys(error: UserError) -> str:
    return f"{error}{AS_KEYS * (' --' in str(error))}"


def _outline(row: Any) -> dict[str, Any]:
    """Where a row's masks are, and how to read them."""
    return {"source": row.mask_source, "files": row.mask_files, "image_checksum": row.checksum}


def _sample(rows: Rows, most: int) -> list[int]:
    return sorted(np.random.RandomState(SEED).permutation(rows)[:most].tolist())
