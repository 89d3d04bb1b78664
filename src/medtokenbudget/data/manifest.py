"""Joining images, labels, lesion ids and masks into one table, and splitting it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from medtokenbudget.data.checks import refuse_dark_mask, refuse_linked_folders
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.labels import (
    GROUP_COLUMNS,
    read_groups,
    read_labels,
    read_text,
    some,
    without_suffix,
)
from medtokenbudget.data.splits import SEED, SPLITS, link_groups, split_by_group, split_by_image
from medtokenbudget.data.targets import Targets
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)

LEADING_COLUMNS = ["image", "label", "group", "split", "has_mask"]


@dataclass(frozen=True)
class Sources:
    images: Path | None = None
    labels: Path | None = None  # without one, an image's class is its folder
    metadata: Path | None = None
    masks: Sequence[Path] = ()  # folders, zips, or text files that only list the masked images
    lesion_prefix: str | None = None  # keep only the images whose lesion_id starts with this


def join_sources(sources: Sources) -> pd.DataFrame:
    """One row per labelled image. `file` is empty where the image is not at hand."""
    for source in filter(None, [sources.images, *sources.masks]):
        refuse_linked_folders(source)
    files = ImageFiles(sources.images) if sources.images else None
    if sources.labels:
        rows = read_labels(sources.labels)
        rows["file"] = _find_images(rows["image"], files) if files else ""
    elif files:
        rows = _from_class_folders(files)
    else:
        raise UserError("Give a label table, or images in one folder per class.")
    rows = _with_folder_splits(rows)
    rows["row"] = rows.index  # how committed predictions refer to an image
    if sources.metadata:
        rows = _with_groups(rows, sources.metadata)
    if sources.lesion_prefix:
        lesions = rows.get("lesion_id", pd.Series("", index=rows.index))
        rows = rows[lesions.str.startswith(sources.lesion_prefix)].reset_index(drop=True)
        if rows.empty:
            raise UserError(f"No lesion_id starts with {sources.lesion_prefix}.")
    rows["label"] = rows["label"].cat.remove_unused_categories()
    rows["checksum"] = [files.checksum(name) if files and name else "" for name in rows["file"]]
    links = [name for name in (*GROUP_COLUMNS, "checksum") if name in rows]
    rows["group"] = link_groups(rows["image"], rows[links])
    return _with_masks(rows, sources.masks)


def apply_protocol(rows: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Add `split` and `has_mask`. A data set that comes with splits keeps them."""
    if "split" in rows:
        split = rows["split"].to_numpy()
    elif protocol == "paper":
        split = split_by_image(len(rows))
    else:
        if not any(name in rows for name in GROUP_COLUMNS):
            log.warning("No lesion_id or patient_id: only identical files are kept in one split.")
        split = split_by_group(rows["label"], rows["group"])
    has_mask = rows["mask_exact"] if protocol == "paper" else rows["mask_file"] != ""
    manifest = rows.assign(split=split, has_mask=has_mask)
    return manifest[[*LEADING_COLUMNS, "row", "file", "checksum"]]


def missing_images(rows: pd.DataFrame) -> str | None:
    missing = rows["image"][rows["file"] == ""]
    return (
        f"{len(missing):,} labelled images are missing: {some(missing)}." if len(missing) else None
    )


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


def _from_class_folders(files: ImageFiles) -> pd.DataFrame:
    names = files.names()
    paths = [PurePosixPath(name) for name in names]
    if not paths or not all(path.parent.name for path in paths):
        raise UserError(f"Without a label table, {files.path} must hold one folder per class.")
    labels = pd.Categorical([path.parent.name for path in paths])
    rows = pd.DataFrame({"image": [path.stem for path in paths], "label": labels, "file": names})
    if rows["image"].duplicated().any():
        rows["image"] = rows["file"]
    parents = {path.parent.parent.name for path in paths}
    if len(parents) > 1 and (others := sorted(p for p in parents if p.lower() not in SPLITS)):
        raise UserError(f"{files.path} has classes in {some(others)}: not train, val or test.")
    return rows


def _with_folder_splits(rows: pd.DataFrame) -> pd.DataFrame:
    split = rows["file"].str.lower().str.extract(f"(?:^|/)({'|'.join(SPLITS)})/", expand=False)
    if "split" in rows or split.nunique() < 2:
        return rows
    if len(outside := rows["file"][split.isna() & (rows["file"] != "")]):
        raise UserError(f"Some images lie in train, val or test folders, but not {some(outside)}.")
    return rows.assign(split=split)


def _find_images(images: pd.Series, files: ImageFiles) -> pd.Series:
    return images.map(_by_stem(files.names(), files.path)).fillna("")


def _by_stem(names: list[str], source: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in names:
        stem = without_suffix(PurePosixPath(name).name).removesuffix("_segmentation")
        if found.setdefault(stem, name) != name:
            raise UserError(f"{source} has two files for {stem}: {found[stem]} and {name}.")
    return found


def _with_groups(rows: pd.DataFrame, metadata: Path) -> pd.DataFrame:
    groups = read_groups(metadata)
    if len(absent := rows["image"][~rows["image"].isin(groups.index)]):
        raise UserError(f"{metadata} has no row for {some(absent)}, so their lesions are unknown.")
    return rows.drop(columns=groups.columns, errors="ignore").join(groups, on="image")


def _with_masks(rows: pd.DataFrame, sources: Sequence[Path]) -> pd.DataFrame:
    """The first source that has an image's mask supplies it."""
    rows = rows.assign(mask_source=-1, mask_file="", mask_exact=False)
    for index, source in enumerate(sources):
        files = None if source.suffix == ".txt" else ImageFiles(source)
        names = files.names() if files else read_text(source).split()
        masks = _by_stem(names, source)
        exact = rows["image"].map(masks)
        found = exact.fillna(rows["image"].str.removesuffix("_downsampled").map(masks))
        if found.isna().all():
            raise UserError(f"No mask in {source} is named <image> or <image>_segmentation.")
        new = found.notna() & (rows["mask_file"] == "")
        if files:
            for name in found[new]:
                refuse_dark_mask(files, name)
        rows.loc[new, "mask_source"] = index
        rows.loc[new, "mask_file"] = found[new]
        rows.loc[new, "mask_exact"] = exact[new].notna()
    return rows
