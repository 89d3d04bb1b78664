"""Joining images, labels, lesion ids and masks into one table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import pandas as pd

from medtokenbudget.data.checks import Survey, refuse_undecodable
from medtokenbudget.data.files import Paths, as_paths
from medtokenbudget.data.folders import rows_from_paths, with_folder_splits
from medtokenbudget.data.groups import has_id, with_groups, with_metadata
from medtokenbudget.data.labels import GROUP_COLUMNS, UNKNOWN, Columns
from medtokenbudget.data.layouts import read_layout
from medtokenbudget.data.listed import rows_from_table
from medtokenbudget.data.masks import with_masks, without_masks
from medtokenbudget.data.names import class_name
from medtokenbudget.data.omissions import Reason
from medtokenbudget.data.problems import Problems, collecting, some, together, warn
from medtokenbudget.data.splits import SPLITS
from medtokenbudget.errors import UserError


@dataclass(frozen=True)
class Sources:
    images: Paths | None = None
    labels: Path | None = None  # without one, an image's path names its class
    metadata: Path | None = None
    masks: Sequence[Path] = ()  # folders, zips, or text files that only list the masked images
    lesion_prefix: str | None = None  # keep only the images whose lesion_id starts with this
    columns: Columns = field(default_factory=Columns)
    layout: str | None = None
    leave_out: Sequence[Reason] = ()
    leave_out_classes: Sequence[str] = ()
    mask_layout: str | None = None
    leave_out_images: Sequence[str] = ()
    trained_on: ClassVar[bool] = True  # so every class must be large enough to split

    @property
    def paths(self) -> list[Path]:
        return [*as_paths(self.images), *filter(None, [self.labels, self.metadata]), *self.masks]


def join_sources(sources: Sources) -> pd.DataFrame:
    """One row per labelled image. `file` is empty where it is missing, if nothing else is wrong.

    `attrs["left_out"]` counts those that were left out, by reason.
    """
    refuse_undecodable(sources.paths)
    if sources.mask_layout and not sources.masks:
        raise UserError("A mask layout describes the paths of masks, so give --masks too.")
    if "{" in (sources.mask_layout or ""):
        raise UserError("A mask layout may have * and **/, but no part in braces.")
    with collecting(sources.leave_out) as problems:
        images = Survey.of(sources.images) if sources.images else None
        names = without_masks(images, sources.masks, sources.mask_layout) if images else []
        rows, outside = _labelled_rows(sources, images, names, problems)
        rows = _chosen(rows, sources, problems)
        rows = _with_looks(rows, images, problems)
        rows = with_masks(rows, sources.masks, sources.mask_layout, images, names, problems)
        reasons, rows = rows["left_out"], with_groups(rows[rows["left_out"] == ""])
        _check_rows(rows, problems)
        rare = rows["label"].isin(_rare_classes(rows, problems) if sources.trained_on else [])
        if images and problems.errors and (missing := missing_images(rows)):
            problems.add(missing)
    rows = rows[~rare].drop(columns=["left_out", "twins"]).reset_index(drop=True)
    if rows.empty:
        raise UserError("Every image is left out.")
    rows["label"] = rows["label"].cat.remove_unused_categories()
    counts = {**reasons.value_counts(), Reason.rare: rare.sum(), "layout": outside}
    rows.attrs = {
        "left_out": {str(key): int(count) for key, count in counts.items() if key and count}
    }
    return rows


def labels_in_paths(sources: Sources) -> pd.Series:
    """By `row`, for images that have no label table."""
    assert sources.images
    with collecting(sources.leave_out) as problems:
        images = Survey.of(sources.images)
        names = without_masks(images, sources.masks, sources.mask_layout)
        return _labelled_rows(sources, images, names, problems)[0]["label"]


def missing_images(rows: pd.DataFrame) -> str | None:
    missing = rows[rows["file"] == ""]
    if missing.empty:
        return None
    listed = some(f"{row.image} (row {row.table_row})" for row in missing.itertuples())
    advice = "Give their folder with another --images, or add --leave-out missing."
    if len(missing) == len(rows):
        advice = "Name the column of file names with --image-column."
    return f"{len(missing):,} labelled images are missing: {listed}. {advice}"


def _labelled_rows(
    sources: Sources, images: Survey | None, names: list[str], problems: Problems
) -> tuple[pd.DataFrame, int]:
    """And how many files the layout passes over, where those have no row."""
    if sources.layout and not images:
        raise UserError("A layout describes the paths of images, so give --images too.")
    told = read_layout(sources.layout, names) if sources.layout else pd.DataFrame(index=names)
    if sources.labels:
        if "label" in told:
            raise UserError("Give the classes either in --labels or as {class} in --layout.")
        rows = rows_from_table(sources.labels, sources.columns, images, told, problems)
    elif sources.columns.label or sources.columns.split:
        raise UserError("A label or split column must be in the table given as labels.")
    elif images:
        rows = rows_from_paths(images, told, problems)
    else:
        raise UserError("Give a label table, or images in one folder per class.")
    for column in told.columns.difference(rows.columns):
        rows[column] = rows["file"].map(told[column])
    if "path_id" in rows:
        rows["path_id"] = rows["path_id"].fillna("")
    rows["row"] = rows.index  # how committed predictions refer to an image
    return with_folder_splits(rows, problems), 0 if sources.labels else len(names) - len(told)


def _chosen(rows: pd.DataFrame, sources: Sources, problems: Problems) -> pd.DataFrame:
    """With the metadata's ids, and with what the user does not want marked or gone."""
    if sources.metadata:
        rows = with_metadata(rows, sources.metadata, sources.columns, problems)
    if sources.columns.group and "lesion_id" not in rows:
        raise UserError(f"No table has a column named {sources.columns.group}.")
    if sources.lesion_prefix:
        lesions = rows.get("lesion_id", pd.Series("", index=rows.index))
        rows = rows[lesions.str.startswith(sources.lesion_prefix)]
        if rows.empty:
            raise UserError(f"No lesion_id starts with {sources.lesion_prefix}.")
    classes, unwanted = rows["label"].cat.categories, [*map(class_name, sources.leave_out_classes)]
    if unknown := some(name for name in unwanted if name not in classes):
        problems.add(f"No class is named {unknown}. The classes are {some(classes)}.")
    doubtful = [name for name in classes if re.match(UNKNOWN, name) and name not in unwanted]
    advice = "If they mean that the class is not known, name them with --leave-out-class."
    warn("these count as classes", doubtful, advice)
    if unknown := some(sorted(set(sources.leave_out_images) - set(rows["image"]))):
        problems.add(f"`leave_out_images` names {unknown}, which it does not have.")
    rows = _marked(rows, rows["label"].isin(unwanted), "class")
    return _marked(rows, rows["image"].isin(sources.leave_out_images), "named")


def _with_looks(rows: pd.DataFrame, images: Survey | None, problems: Problems) -> pd.DataFrame:
    """With `checksum` and `dicom_id`."""
    if images is None:
        return rows.assign(checksum="", dicom_id="")
    present = rows["file"][(rows["file"] != "") & (rows["left_out"] == "")]
    looks = images.check(present, problems, Reason.unreadable)
    advice = "If they are masks, give their folder with --masks."
    warn("images are blank or look like masks", present[looks["like_a_mask"].astype(bool)], advice)
    rows = rows.join(looks[["checksum", "dicom_id", "fault"]].reindex(rows.index, fill_value=""))
    converted = (rows["dicom_id"] == "") & rows["twins"].map(bool)
    rows.loc[converted, "dicom_id"] = [*map(images.patient_in, rows["twins"][converted])]
    faulty = rows.pop("fault") != ""
    if Reason.unreadable in problems.leave_out:
        rows = _marked(rows, faulty, Reason.unreadable)
    if Reason.missing in problems.leave_out and len(present):
        rows = _marked(rows, rows["file"] == "", Reason.missing)
    return rows


def _marked(rows: pd.DataFrame, which: pd.Series, reason: str) -> pd.DataFrame:
    """Each row is counted under its first reason."""
    return rows.assign(
        left_out=rows["left_out"].mask(which & (rows["left_out"] == ""), str(reason))
    )


def _check_rows(rows: pd.DataFrame, problems: Problems) -> None:
    def sharing(by: str, differing_in: str) -> list[str]:
        known = rows[rows[by] != ""]
        own = known[known.groupby(by)[differing_in].transform("nunique") > 1]
        sets: dict[str, list[str]] = {}
        for key, image in zip(own[by], own["image"], strict=True):
            sets.setdefault(key, []).append(image)
        return [*map(together, sets.values())]

    classes = rows["label"].cat.remove_unused_categories().cat.categories
    alike = classes[classes.str.casefold().duplicated(keep=False)]
    problems.error("Classes differ only in letter case", alike)
    if any(name in rows for name in GROUP_COLUMNS):
        anonymous = rows["image"][~has_id(rows)]
        warn("images have no lesion or patient id, and each counts as its own", anonymous)
    warn("files are identical, and each counts as an image", sharing("checksum", "file"))
    warn("identical images have different classes", sharing("checksum", "label"))
    if "split" in rows:
        leak = "one lesion, patient or identical image is in two of the given splits, which leaks"
        warn(leak, sharing("group", "split"))


def _rare_classes(rows: pd.DataFrame, problems: Problems) -> list[str]:
    if "split" in rows:
        trained = set(rows["label"][rows["split"].isna() | (rows["split"] == "train")])
        rare = sorted(set(rows["label"]) - trained)
        problems.error("Classes have no training image", rare, Reason.rare)
        return rare
    lesions = rows.groupby("label", observed=True)["group"].nunique()
    small = lesions[lesions < len(SPLITS)]
    problem = f"Classes have fewer than {len(SPLITS)} lesions or patients, too few to split"
    problems.error(problem, [f"{name} ({count})" for name, count in small.items()], Reason.rare)
    return small.index.tolist()
