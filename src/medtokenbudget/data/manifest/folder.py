"""The manifest as a folder, with one small file for each thing that a later job needs from it.

Those jobs depend on the files' contents, so a changed label extracts no features again.
"""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medtokenbudget.data.files import as_paths
from medtokenbudget.data.manifest.listings import PLACES
from medtokenbudget.data.manifest.parts import EXTERNAL, fold_names
from medtokenbudget.data.manifest.subgroups import save_subgroups
from medtokenbudget.data.manifest.targets import Rows, Targets
from medtokenbudget.data.official.digests import digest_rows
from medtokenbudget.data.reading.columns import BY
from medtokenbudget.data.reading.dataset import Dataset, read_dataset
from medtokenbudget.data.reading.external import External, read_external
from medtokenbudget.data.reading.omissions import describe
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.reading.subgroups import subgroups_of
from medtokenbudget.data.splitting.protocols import (
    apply_folds,
    apply_protocol,
    to_targets,
    validation_groups,
)
from medtokenbudget.data.splitting.splits import SEED
from medtokenbudget.errors import UserError
from medtokenbudget.spreadsheets import write_csv

log = logging.getLogger(__name__)

MOST_SCORER_IMAGES = 1000  # a scorer holds them all in memory


class ManifestFolder:
    def __init__(self, out: Path, sources: Sources, shard_size: int, may_lack: bool) -> None:
        """Reads the data. `may_lack` lets labelled images be missing."""
        self.out, self.sources, self.shard_size = out, sources, shard_size
        self.dataset = dataset = read_dataset(sources, may_lack)
        labelled, self.present = dataset.rows, dataset.rows["file"] != ""
        if lacking := (~self.present).sum():
            log.warning("%d labelled images are not in the archive, and are left out.", lacking)
        if left_out := describe(dataset.left_out):
            log.warning("%s", left_out)
        write_csv(dataset.unused, out / "left-out.csv")
        self.rows = rows = labelled[self.present].reset_index(drop=True)
        rows["label"] = rows["label"].cat.remove_unused_categories()
        save_subgroups(out, "", subgroups_of(rows, sources.subgroups))
        checked = {"ids": rows["identified"].sum(), "names": rows["named"].sum()}

        known = labelled[["label"]].assign(group=labelled["group"].factorize()[0])
        self.summary: dict[str, Any] = {
            "images": len(rows),
            "missing_images": len(labelled) - len(rows),
            "left_out": dataset.left_out,
            "leakage_check": {name: int(checked[name]) for name in checked} | {"images": len(rows)},
            "grey_scale": dataset.grey_scale,
            "classes": list(rows["label"].cat.categories),
            "masks_shown": True,  # in every fold of `strict`
            "data": {"images": digest_rows(rows[["checksum"]]), "labels": digest_rows(known)},
        }
        self.summary |= {name: {} for name in ("masked", "reported_split", "external", "shards")}
        self._places: dict[str, list[str]] = {}
        self._listed = _listed(rows, dataset)
        self._outlines = [
            {"files": masks, "values": sources.mask_values, "image_checksum": checksum}
            if name
            else None
            for name, masks, checksum in rows[["mask", "masks", "checksum"]].itertuples(index=False)
        ]
        self._list("masks", self._outlines, sources.mask_files)
        self._list("burnt-in", np.flatnonzero(rows["burnt_in"]).tolist(), [])
        self._list_shards("all", self._listed, shard_size, sources)

    def split(
        self, protocol: str, folds: int | None, shown_masks: int | None, tuning_images: int
    ) -> None:
        """All labelled rows are split, so that an image falls where it does in the full set."""
        labelled, labels = self.dataset.rows, self.rows["label"]
        splits = apply_folds(labelled, folds) if folds else [apply_protocol(labelled, protocol)]
        splits = [rows[self.present].reset_index(drop=True).assign(label=labels) for rows in splits]
        write_csv(splits[0], self.out / f"{protocol}.csv")
        for fold, manifest in zip(fold_names(folds), splits, strict=True):
            targets = to_targets(manifest, shown_masks)
            if folds and "test" not in set(manifest["split"]):
                raise UserError(f"There are too few lesions or patients for {folds} folds.")
            targets.save(self.out / f"{protocol}{fold}.safetensors")
            if protocol == "strict":
                self._list_passes(fold, targets, tuning_images)
        if protocol == "strict":
            self.summary["validation_groups"] = validation_groups(splits[0])
        self.summary["masked"][protocol] = int(splits[0]["has_mask"].sum())
        tested = "test" in set(splits[0]["split"])
        self.summary["reported_split"][protocol] = "test" if tested else "validation"

    def add_external(self, name: str, given: External) -> None:
        try:
            dataset, targets = read_external(given, replace(self.dataset, rows=self.rows))
        except UserError as error:
            raise UserError(f"In the external set {name}: {error}") from error
        found = dataset.rows
        name = EXTERNAL + name
        write_csv(found[["image", "label", "group", "row", "file"]], self.out / f"{name}.csv")
        targets.save(self.out / f"{name}.safetensors")
        write_csv(dataset.unused, self.out / f"left-out-{name}.csv")
        self._list_shards(f"all-{name}", _listed(found, dataset), self.shard_size, given)
        counts = {"images": len(found), "classes": list(found["label"].cat.categories)}
        counts["study_classes"] = targets.names(self.summary["classes"])
        known = [column for column in given.subgroups if BY + column in found]
        save_subgroups(self.out, name, subgroups_of(found, known))
        self.summary["external"][name] = counts | {"left_out": dataset.left_out}
        self.summary["data"][name] = digest_rows(found[["checksum", "label"]])

    def close(self, origin: str) -> None:
        (self.out / "summary.json").write_text(json.dumps({"origin": origin} | self.summary))
        (self.out / PLACES).write_text(json.dumps(self._places))

    def _list_passes(self, fold: str, targets: Targets, tuning_images: int) -> None:
        """The images that the methods before and inside the backbone read."""
        tuning, listed, sources = _sample(targets.val, tuning_images), self._listed, self.sources
        shown = _sample(np.flatnonzero(targets.mask_shown), MOST_SCORER_IMAGES)
        tested, tried = ([listed[row] for row in part] for part in (targets.reported, tuning))
        self._list_shards(f"test{fold}", tested, self.shard_size, sources)
        self._list_shards(f"tuning{fold}", tried, len(listed), sources)
        self._list(f"shown{fold}", [listed[row] for row in shown], as_paths(sources.images))
        self._list(f"shown-masks{fold}", [self._outlines[row] for row in shown], sources.mask_files)
        (self.out / f"tuning-rows{fold}.json").write_text(json.dumps(tuning))
        self.summary["masks_shown"] &= bool(shown)

    def _list(self, name: str, listed: list[Any], places: Sequence[Path]) -> None:
        (self.out / f"{name}.json").write_text(json.dumps(listed))
        self._places[f"{name}.json"] = [*map(str, places)]

    def _list_shards(self, name: str, listed: list[Any], size: int, sources: Sources) -> None:
        shards = [listed[start : start + size] for start in range(0, len(listed), size)]
        for number, shard in enumerate(shards):
            self._list(f"{name}-{number:04d}", shard, as_paths(sources.images))
        self.summary["shards"][name] = len(shards)


def _listed(rows: pd.DataFrame, dataset: Dataset) -> list[list[Any]]:
    """What `decode` takes. Only a 16-bit image has the scale, which no other depends on."""
    files = rows[["file", "checksum", "greys"]].itertuples(index=False)
    return [[*file, dataset.grey_scale] if greys else file for *file, greys in files]


def _sample(rows: Rows, most: int) -> list[int]:
    return sorted(np.random.RandomState(SEED).permutation(rows)[:most].tolist())
