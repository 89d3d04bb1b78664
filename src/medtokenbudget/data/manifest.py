"""Splitting the joined table under a protocol."""

import logging

import numpy as np
import pandas as pd

from medtokenbudget.data.labels import GROUP_COLUMNS
from medtokenbudget.data.problems import some, warn
from medtokenbudget.data.splits import (
    SEED,
    SPLITS,
    split_by_group,
    split_by_image,
    split_into_folds,
)
from medtokenbudget.data.targets import Targets
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


def apply_protocol(rows: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Add `split` and `has_mask`. A data set that comes with splits keeps them."""
    if "split" in rows:
        return _with_split(rows, _given_splits(rows), protocol)
    if protocol == "paper":
        return _with_split(rows, split_by_image(len(rows)), protocol)
    _note_missing_ids(rows)
    return _with_split(rows, split_by_group(rows["label"], rows["group"]), protocol)


def apply_folds(rows: pd.DataFrame, folds: int) -> list[pd.DataFrame]:
    """The same for each fold of `strict`. `fold` is the one that tests the row."""
    if "split" in rows:
        log.warning("Note: with `folds`, the splits that came with the data are not used.")
    _note_missing_ids(rows)
    splits = split_into_folds(rows["label"], rows["group"], folds)
    tested_in = 1 + (np.array(splits) == "test").argmax(0)
    return [
        _with_split(rows, split, f"strict, fold {number}").assign(fold=tested_in)
        for number, split in enumerate(splits, 1)
    ]


def _note_missing_ids(rows: pd.DataFrame) -> None:
    if not any(name in rows for name in GROUP_COLUMNS):
        log.warning(
            "Note: without lesion or patient ids, only identical files stay together. "
            "If a column holds them, name it with --group-column; if paths do, give --layout."
        )


def _with_split(rows: pd.DataFrame, split: np.ndarray, protocol: str) -> pd.DataFrame:
    has_mask = rows["mask_exact"] if protocol == "paper" else rows["mask_file"] != ""
    manifest = rows.assign(split=split, has_mask=has_mask)
    counts = pd.crosstab(manifest["label"], manifest["split"]).stack()
    empty = counts.index[counts == 0]
    if untrained := some(label for label, name in empty if name == "train"):
        raise UserError(
            f"Classes have no training image under {protocol}: {untrained}. "
            "To go on without them, name each with --leave-out-class."
        )
    gaps = (f"{label} in {name}" for label, name in empty)
    warn(f"under {protocol}, classes have no image in a split", gaps)
    columns = ["image", "label", "group", "split", "has_mask", "row", "file", "checksum"]
    return manifest[[*columns, *(name for name in GROUP_COLUMNS if name in rows)]]


def to_targets(manifest: pd.DataFrame, shown_masks: int | None) -> Targets:
    train, val, test = (np.flatnonzero(manifest["split"] == name) for name in SPLITS)
    if not (len(train) and len(val)):
        raise UserError("The data set needs both training and validation images.")
    if manifest["label"].nunique() < 2:
        raise UserError("The data set needs at least two classes.")
    has_mask = manifest["has_mask"].to_numpy(bool)
    shown = np.zeros_like(has_mask)
    shown[np.random.RandomState(SEED).permutation(train[has_mask[train]])[:shown_masks]] = True
    labels = manifest["label"].cat.codes.to_numpy(np.int64)
    return Targets(labels, has_mask, shown, train, val, reported=test if len(test) else val)


def _given_splits(rows: pd.DataFrame) -> np.ndarray:
    split = rows["split"].to_numpy(object, copy=True)
    if "val" not in split:
        log.warning("Note: no validation images were given; a tenth of training's are held out.")
        train = np.flatnonzero(split == "train")
        held_out = split_by_group(rows["label"].iloc[train], rows["group"].iloc[train]) == "val"
        split[train[held_out]] = "val"
    return split
