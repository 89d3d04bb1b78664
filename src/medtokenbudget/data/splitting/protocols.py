"""Splitting the joined table under a protocol."""

import logging

import numpy as np
import pandas as pd

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.data.reading.columns import GROUP_COLUMNS
from medtokenbudget.data.reading.problems import some, warn
from medtokenbudget.data.splitting.groups import leaking
from medtokenbudget.data.splitting.splits import (
    SEED,
    SPLITS,
    split_by_group,
    split_by_image,
    split_into_folds,
)
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)

_SHRUNK = "_downsampled"


def apply_protocol(rows: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Add `split` and `has_mask`. A data set that comes with splits keeps them."""
    if "split" in rows:
        if protocol == "strict":
            _refuse_leaks(rows)
        return _with_split(rows, _given_splits(rows), protocol)
    if protocol == "paper":
        return _with_split(rows, split_by_image(len(rows)), protocol)
    return _with_split(rows, split_by_group(rows["label"], rows["group"]), protocol)


def apply_folds(rows: pd.DataFrame, folds: int) -> list[pd.DataFrame]:
    """The same for each fold of `strict`. `fold` is the one that tests the row."""
    if "split" in rows:
        log.warning("Note: with `folds`, the splits that came with the data are not used.")
    splits = split_into_folds(rows["label"], rows["group"], folds)
    tested_in = 1 + (np.array(splits) == "test").argmax(0)
    return [
        _with_split(rows, split, f"strict, fold {number}").assign(fold=tested_in)
        for number, split in enumerate(splits, 1)
    ]


def _refuse_leaks(rows: pd.DataFrame) -> None:
    if len(leaked := rows[leaking(rows)]):
        examples = rows[rows["group"] == leaked["group"].iloc[0]].drop_duplicates("split")
        example = " and ".join(examples["image"] + " in " + examples["split"])
        raise UserError(
            f"The given splits leak: {len(leaked):,} held-out images share a lesion, patient, "
            f"series, name or file with an earlier split, as do {example}. Split anew with "
            "--resplit, or add --leave-out leaked. If they are unrelated, give each a patient_id."
        )


def _with_split(rows: pd.DataFrame, split: np.ndarray, protocol: str) -> pd.DataFrame:
    has_mask = rows["mask"] != ""
    if protocol == "paper":  # it joins on the exact name, which loses most of ISIC 2018's masks
        has_mask &= rows["mask"].str.contains(_SHRUNK) >= rows["image"].str.contains(_SHRUNK)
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
    known = [name for name in (*GROUP_COLUMNS, "mask") if (rows[name] != "").any()]
    return manifest[[*columns, *known]]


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


def validation_groups(manifest: pd.DataFrame) -> dict[str, int]:
    """By class."""
    rows = manifest[manifest["split"] == "val"]
    return rows.groupby("label", observed=False)["group"].nunique().to_dict()


def _given_splits(rows: pd.DataFrame) -> np.ndarray:
    split = rows["split"].to_numpy(object, copy=True)
    if "val" not in split:
        log.warning("Note: no validation images were given; a tenth of training's are held out.")
        train = np.flatnonzero(split == "train")
        held_out = split_by_group(rows["label"].iloc[train], rows["group"].iloc[train]) == "val"
        split[train[held_out]] = "val"
    return split
