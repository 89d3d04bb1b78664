"""Joining images, labels, lesion ids and masks into one table."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pandas as pd

from medtokenbudget.data.checks import check_masks, look_at, open_images
from medtokenbudget.data.labels import GROUP_COLUMNS, Columns, label_rows, read_groups
from medtokenbudget.data.names import MASK_ENDINGS, Finder, masked_image, without_suffix
from medtokenbudget.data.problems import Problems, collecting, some
from medtokenbudget.data.splits import SPLITS, link_groups, split_named
from medtokenbudget.data.tables import read_text
from medtokenbudget.errors import UserError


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
        names = _without_masks(files.names(), sources) if files else []
        if sources.labels:
            rows = _from_table(sources, sources.labels, names, problems)
        elif sources.images:
            rows = _from_class_folders(names, sources.images)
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
        rows["group"] = link_groups(rows["image"], rows[links])
        rows = _with_masks(rows, sources.masks, looks, problems)
        _check_rows(rows, problems)
        if files and problems.errors and (missing := missing_images(rows)):
            problems.errors.append(missing)
    return rows


def missing_images(rows: pd.DataFrame) -> str | None:
    missing = rows[rows["file"] == ""]
    if missing.empty:
        return None
    listed = some(f"{row.image} (row {row.table_row})" for row in missing.itertuples())
    return f"{len(missing):,} labelled images are missing: {listed}."


def _without_masks(names: list[str], sources: Sources) -> list[str]:
    """Masks may lie in a folder among the images or, told apart by their names, beside them."""
    assert sources.images
    root = sources.images.resolve()
    for masks in (source.resolve() for source in sources.masks):
        if masks == root:
            names = [name for name in names if not without_suffix(name).endswith(MASK_ENDINGS)]
        elif masks.is_relative_to(root):
            names = [name for name in names if not (root / name).is_relative_to(masks)]
    return names


def _from_table(
    sources: Sources, table: Path, names: list[str], problems: Problems
) -> pd.DataFrame:
    rows = label_rows(table, sources.columns, problems).reset_index(names="table_row")
    found = rows["image"].map(Finder(names).find)
    several = [" and ".join(files) for files in found if len(files) > 1]
    problems.error(f"A name in {table} fits several files in {sources.images}", several)
    rows["file"] = [files[0] if files else "" for files in found]
    shared = (rows["file"] != "") & rows["file"].duplicated(keep=False)
    problems.in_rows(table, rows["table_row"][shared], "different names for one file")
    unlabelled = sorted(set(names).difference(*found))
    problems.warning(f"images have no row in {table}, and are left out", unlabelled)
    return rows


def _from_class_folders(names: list[str], source: Path) -> pd.DataFrame:
    paths = [PurePosixPath(unicodedata.normalize("NFC", name)) for name in names]
    if not paths or not all(path.parent.name for path in paths):
        raise UserError(f"Without a label table, {source} must hold one folder per class.")
    labels = pd.Categorical([path.parent.name for path in paths])
    rows = pd.DataFrame({"image": [path.stem for path in paths], "label": labels, "file": names})
    if rows["image"].duplicated().any():
        rows["image"] = rows["file"]
    parents = {path.parent.parent.name for path in paths}
    if len(parents) > 1 and (others := sorted(p for p in parents if not split_named(p))):
        raise UserError(f"{source} has classes in {some(others)}: not train, val or test.")
    if all(map(split_named, labels.categories)):
        raise UserError(f"The folders in {source} name splits and no classes. Give a label table.")
    return rows


def _with_folder_splits(rows: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    split = rows["file"].map(
        lambda f: next(filter(None, map(split_named, f.split("/")[:-1])), None)
    )
    if "split" in rows or split.nunique() < 2:
        return rows
    outside = rows["file"][split.isna() & (rows["file"] != "")]
    problems.error("Some images lie in train, val or test folders, but not these", outside)
    return rows.assign(split=split)


def _with_groups(rows: pd.DataFrame, sources: Sources, problems: Problems) -> pd.DataFrame:
    if sources.metadata:
        groups = read_groups(sources.metadata, sources.columns, problems)
        absent = rows["image"][~rows["image"].isin(groups.index)]
        problems.error(f"{sources.metadata} has no row, and so no lesion, for", absent)
        rows = rows.drop(columns=groups.columns, errors="ignore").join(groups, on="image")
        rows[groups.columns] = rows[groups.columns].fillna("")
    if sources.columns.group and "lesion_id" not in rows:
        raise UserError(f"No table has a column named {sources.columns.group}.")
    if sources.lesion_prefix:
        lesions = rows.get("lesion_id", pd.Series("", index=rows.index))
        rows = rows[lesions.str.startswith(sources.lesion_prefix)].reset_index(drop=True)
        if rows.empty:
            raise UserError(f"No lesion_id starts with {sources.lesion_prefix}.")
    return rows


def _with_masks(
    rows: pd.DataFrame, sources: Sequence[Path], looks: pd.DataFrame | None, problems: Problems
) -> pd.DataFrame:
    """The first source that has an image's mask supplies it."""
    rows = rows.assign(mask_source=-1, mask_file="", mask_exact=False)
    wanted = rows["file"].where(rows["file"] != "", rows["image"]).map(without_suffix)
    for index, source in enumerate(sources):
        files = None if source.suffix == ".txt" else open_images(source)
        names = files.names() if files else read_text(source).split()
        if any(without_suffix(name).endswith(MASK_ENDINGS) for name in names):
            names = sorted(set(names) - set(rows["file"]))  # those are the images themselves
        found = _match_masks(wanted, names, source, problems)
        new = found["file"][rows["mask_file"] == ""]
        if files:
            seen = look_at(files, new, problems, masks=True)
            check_masks(seen, seen if looks is None else looks, new, problems)
        rows.loc[new.index, "mask_source"] = index
        rows.loc[new.index, "mask_file"] = new
        rows.loc[new.index, "mask_exact"] = found["exact"][new.index]
    return rows


def _match_masks(
    images: pd.Series, masks: list[str], source: Path, problems: Problems
) -> pd.DataFrame:
    """For those `images` that have one: its `file`, and whether the names are `exact`ly alike."""
    finder, rivals, found = Finder(masks, MASK_ENDINGS), Finder(images), {}
    for row, image in images.items():
        exact = finder.find(image)
        # Class folders may repeat a name. A mask is then the image's whose folders agree with its.
        if exact and image not in (rivals.find(masked_image(exact[0])) or [image]):
            continue
        if files := exact or finder.find(image.removesuffix("_downsampled")):
            found[row] = {"file": files[0], "exact": bool(exact), "others": files[1:]}
    matches = pd.DataFrame(found.values(), list(found), ["file", "exact", "others"])
    if matches.empty:
        problems.errors.append(f"No mask in {source} is named <image> or <image>_mask.")
    shared = matches["file"][matches[["file", "exact"]].duplicated()]
    problems.error(f"Masks in {source} fit several images", shared.unique())
    problems.error(f"Images have a second mask in {source}", matches["others"].explode().dropna())
    return matches.astype({"file": str, "exact": bool})


def _check_rows(rows: pd.DataFrame, problems: Problems) -> None:
    def mixed(by: str, column: str) -> list[str]:
        known = rows[rows[by] != ""]
        own = known[known.groupby(by)[column].transform("nunique") > 1]
        return [" and ".join(images) for _, images in own.groupby(by, sort=False)["image"]]

    problems.warning("identical images have different classes", mixed("checksum", "label"))
    if "split" in rows:
        leak = "one lesion, patient or identical image is in two of the given splits, which leaks"
        problems.warning(leak, mixed("group", "split"))
        trained = rows["label"][rows["split"] == "train"]
        absent = rows["label"].cat.categories.difference(trained.dropna())
        problems.error("Classes have no training image", absent)
    else:
        lesions = rows.groupby("label")["group"].nunique()
        small = [f"{name} ({count})" for name, count in lesions.items() if count < len(SPLITS)]
        problems.error(f"Classes have fewer than {len(SPLITS)} lesions, too few to split", small)
