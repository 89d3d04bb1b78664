"""Joining images, labels, lesion ids and masks into one table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pandas as pd

from medtokenbudget.data.checks import look_at, open_images
from medtokenbudget.data.labels import GROUP_COLUMNS, Columns, label_rows, read_groups
from medtokenbudget.data.masks import with_masks, without_masks
from medtokenbudget.data.names import class_name, match_names, named_as_masks, without_suffix
from medtokenbudget.data.problems import Problems, collecting, some, warn
from medtokenbudget.data.splits import SPLITS, link_groups, split_named
from medtokenbudget.errors import UserError

_LIKE_A_SPLIT = re.compile(r"(?i)(?<![a-z])((train|test)(ing|set)?|val(id|idation)?|dev)(?![a-z])")


@dataclass(frozen=True)
class Sources:
    images: Path | None = None
    labels: Path | None = None  # without one, an image's class is its folder
    metadata: Path | None = None
    masks: Sequence[Path] = ()  # folders, zips, or text files that only list the masked images
    lesion_prefix: str | None = None  # keep only the images whose lesion_id starts with this
    columns: Columns = field(default_factory=Columns)


def join_sources(sources: Sources) -> pd.DataFrame:
    """One row per labelled image. `file` is empty where it is missing, if nothing else is wrong."""
    with collecting() as problems:
        files = open_images(sources.images) if sources.images else None
        names = without_masks(files.names(), files.path, sources.masks) if files else []
        if sources.labels:
            rows = _from_table(sources, sources.labels, names, problems)
        elif sources.columns.label or sources.columns.split:
            raise UserError("A label or split column must be in the table given as labels.")
        elif files:
            rows = _from_class_folders(names, files.path, problems)
        else:
            raise UserError("Give a label table, or images in one folder per class.")
        rows = _with_folder_splits(rows, problems)
        rows["row"] = rows.index  # how committed predictions refer to an image
        rows = _with_groups(rows, sources, problems)
        rows["label"] = rows["label"].cat.remove_unused_categories()

        present = rows["file"][rows["file"] != ""]
        looks = look_at(files, present, problems, masks=False) if files else None
        rows["checksum"] = "" if looks is None else looks["checksum"].reindex(rows.index).fillna("")
        links = [name for name in (*GROUP_COLUMNS, "checksum") if name in rows]
        rows["group"] = link_groups(rows["image"], rows[links].map(str.casefold))
        root = files.path.resolve() if files else Path()
        rows = with_masks(rows, sources.masks, {root / name for name in names}, looks, problems)
        _check_rows(rows, problems)
        if files and problems.errors and (missing := missing_images(rows)):
            problems.errors.append(missing)
    return rows


def missing_images(rows: pd.DataFrame) -> str | None:
    missing = rows[rows["file"] == ""]
    if missing.empty:
        return None
    listed = some(f"{row.image} (row {row.table_row})" for row in missing.itertuples())
    hint = " Name the column of file names with --image-column." * (len(missing) == len(rows))
    return f"{len(missing):,} labelled images are missing: {listed}.{hint}"


def _from_table(
    sources: Sources, table: Path, names: list[str], problems: Problems
) -> pd.DataFrame:
    rows = label_rows(table, sources.columns, problems).reset_index(names="table_row")
    found = match_names(rows["image"], names)
    several = [" and ".join(files) for files in found if len(files) > 1]
    problems.error(f"A name in {table} fits several files in {sources.images}", several)
    rows["file"] = [files[0] if files else "" for files in found]
    shared = (rows["file"] != "") & rows["file"].duplicated(keep=False)
    problems.in_rows(table, rows["table_row"][shared], "different names for one file")
    unlabelled = sorted(set(names).difference(*found))
    warn(f"images have no row in {table}, and are left out", unlabelled)
    return rows


def _from_class_folders(names: list[str], source: Path, problems: Problems) -> pd.DataFrame:
    paths = [PurePosixPath(unicodedata.normalize("NFC", name)) for name in names]
    if not paths or not all(path.parent.name for path in paths):
        raise UserError(f"Without a label table, {source} must hold one folder per class.")
    labels = pd.Categorical([class_name(path.parent.name) for path in paths])
    rows = pd.DataFrame({"image": [path.stem for path in paths], "label": labels, "file": names})
    if rows["image"].duplicated().any():
        rows["image"] = rows["file"]
    parents = [path.parent.parent.name for path in paths]
    if len(set(parents)) > 1 and not all(map(split_named, parents)):
        examples = some(dict(zip(parents, names, strict=True)).values(), limit=3)
        raise UserError(
            f"{source} must hold <class>/<image>, or the same within train, val and test; "
            f"found {examples}."
        )
    masks = [*named_as_masks(names), *rows["file"][labels.isin(["mask", "masks", "Masks"])]]
    problems.error("Files look like masks and not images; give their folder as masks", masks)
    if all(map(split_named, labels.categories)):
        raise UserError(f"The folders in {source} name splits and no classes. Give a label table.")
    return rows


def _with_folder_splits(rows: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    if "split" in rows:
        return rows
    folders = rows["file"].map(lambda file: file.split("/")[:-1])
    split = folders.map(lambda names: next(filter(None, map(split_named, names)), None))
    if split.nunique() < 2:
        alike = sorted(filter(_LIKE_A_SPLIT.search, set().union(*folders)))
        problem = "only folders named train, val and test set a split, so these are split anew"
        warn(problem, alike if len(alike) > 1 else [])
        return rows
    outside = rows["file"][split.isna() & (rows["file"] != "")]
    problems.error("Some images lie in train, val or test folders, but not these", outside)
    return rows.assign(split=split)


def _with_groups(rows: pd.DataFrame, sources: Sources, problems: Problems) -> pd.DataFrame:
    if sources.metadata:
        groups = read_groups(sources.metadata, sources.columns, problems)
        by_file = match_names(rows["file"], groups.index)
        by_name = match_names(rows["image"], groups.index)
        by_stem = match_names(rows["image"].map(without_suffix), groups.index)
        found = pd.Series([a or b or c for a, b, c in zip(by_file, by_name, by_stem, strict=True)])
        unknown = rows["image"][found.map(len) != 1]
        problems.error(f"{sources.metadata} must have exactly one row for", unknown)
        for column, ids in groups.reindex(found.str[0]).set_axis(rows.index).items():
            own = rows.get(column, pd.Series("", rows.index))
            rows[column] = ids.where(ids.fillna("") != "", own)
            warn(
                f"the labels give these another {column}, and that in {sources.metadata} is used",
                rows["image"][(own != "") & (own.str.casefold() != rows[column].str.casefold())],
            )
    if sources.columns.group and "lesion_id" not in rows:
        raise UserError(f"No table has a column named {sources.columns.group}.")
    if sources.lesion_prefix:
        lesions = rows.get("lesion_id", pd.Series("", index=rows.index))
        rows = rows[lesions.str.startswith(sources.lesion_prefix)].reset_index(drop=True)
        if rows.empty:
            raise UserError(f"No lesion_id starts with {sources.lesion_prefix}.")
    return rows


def _check_rows(rows: pd.DataFrame, problems: Problems) -> None:
    def mixed(by: str, column: str) -> list[str]:
        known = rows[rows[by] != ""]
        own = known[known.groupby(by)[column].transform("nunique") > 1]
        return [" and ".join(images) for _, images in own.groupby(by, sort=False)["image"]]

    classes = rows["label"].cat.categories
    alike = classes[classes.str.casefold().duplicated(keep=False)]
    problems.error("Classes differ only in letter case", alike)
    if ids := [name for name in GROUP_COLUMNS if name in rows]:
        anonymous = rows["image"][(rows[ids] == "").all(axis=1)]
        warn("images have no lesion or patient id, and each counts as its own", anonymous)
    warn("identical images have different classes", mixed("checksum", "label"))
    if "split" in rows:
        leak = "one lesion, patient or identical image is in two of the given splits, which leaks"
        warn(leak, mixed("group", "split"))
        trained = rows["label"][rows["split"].isna() | (rows["split"] == "train")]
        problems.error("Classes have no training image", classes.drop(trained.dropna().unique()))
    else:
        lesions = rows.groupby("label")["group"].nunique()
        small = [f"{name} ({count})" for name, count in lesions.items() if count < len(SPLITS)]
        problems.error(f"Classes have fewer than {len(SPLITS)} lesions, too few to split", small)
