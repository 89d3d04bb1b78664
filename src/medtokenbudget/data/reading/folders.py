"""What an image's path says: its class and its split."""

import re

import pandas as pd

from medtokenbudget.data.files import RARER_TYPES
from medtokenbudget.data.reading.layouts import layout_advice
from medtokenbudget.data.reading.names import (
    class_name,
    common_start,
    other_types,
    without_suffix,
    without_words,
)
from medtokenbudget.data.reading.problems import Problems, some, warn
from medtokenbudget.data.reading.survey import Survey
from medtokenbudget.data.splitting.splits import split_named
from medtokenbudget.errors import UserError

_LIKE_A_SPLIT = re.compile(r"(?i)(?<![a-z])((train|test)(ing|set)?|val(id|idation)?|dev)(?![a-z])")


def rows_from_paths(images: Survey, told: pd.DataFrame) -> pd.DataFrame:
    """`image`, `label`, `file` and `left_out`. `told` has what a layout says of each file."""
    # DICOM and cameras' files get converted. Any other picture may be one of its own.
    originals = (f for f in other_types(images.names) if not f.lower().endswith(RARER_TYPES))
    images.set_aside(originals, "copy")
    images.set_reports_aside()
    if not images.names:
        raise UserError(f"{images.files} holds no images.")
    rows = pd.DataFrame({"file": images.names})
    names = rows["file"].str.rpartition("/")[2]
    folders = rows["file"].map(lambda file: [f for f in file.split("/")[:-1] if not split_named(f)])
    given = rows["file"].map(told["label"]) if "label" in told else None

    checksums = images.inspect(rows["file"])["checksum"]
    same = {"name": names, "checksum": checksums.where(checksums != "", rows["file"])}
    same["class"] = folders.map(_innermost) if given is None else given
    same["split"] = rows["file"].map(told.get("split", _split_in))
    shallow_first = rows["file"].str.count("/").argsort(kind="stable")
    copy = pd.DataFrame(same).iloc[shallow_first].duplicated().sort_index()

    classes = _classes(folders[~copy], rows["file"][~copy]) if given is None else given[~copy]
    rows["label"] = classes.map(class_name).astype("category")
    stems = names.map(without_suffix)
    image = rows["file"] if stems[~copy].duplicated().any() else stems
    return rows.assign(image=image, left_out=copy.map({True: "copy", False: ""}))


def with_folder_splits(rows: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    split = pd.Series([*map(_split_in, rows["file"], rows["label"])], rows.index)
    if split.nunique() < 2:
        folders = {folder for file in rows["file"] for folder in file.split("/")[:-1]}
        alike = sorted(filter(_LIKE_A_SPLIT.search, folders))
        problem = "only folders named train, val and test set a split, so these are split anew"
        advice = "To keep their split, give --layout with {split}, or a split column."
        warn(problem, alike if len(alike) > 1 else [], advice)
        return rows
    outside = rows["file"][split.isna() & (rows["file"] != "") & (rows["left_out"] == "")]
    problem = "Some images lie in train, val or test folders; move these there, or give --layout"
    problems.error(problem, outside)
    return rows.assign(split=split)


def _split_in(file: str, label: str = "") -> str | None:
    """The innermost folder that names one counts, as in `Training/val`, unless it is the class."""
    named = [*filter(split_named, file.split("/")[:-1])]
    return split_named(([folder for folder in named if folder != label] or named or [""])[-1])


def _innermost(folders: list[str]) -> str:
    return next((folder for folder in reversed(folders) if without_words(folder)), "")


def _classes(folders: pd.Series, files: pd.Series) -> pd.Series:
    """The one folder in which the paths differ, splits aside. With more, the user must say."""
    if len(distinct := set(map(tuple, folders))) == 1:
        classes = folders.map(lambda path: path[-1:])
    else:
        start = len(common_start(distinct))
        end = len(common_start(path[start:][::-1] for path in distinct))
        classes = folders.map(lambda path: path[start : len(path) - end])
    if unclear := some(files[classes.map(len) != 1], limit=3):
        raise UserError(
            "Without a label table, each image must lie in its class's folder, which may be within "
            f"train, val and test. These do not: {unclear}. {layout_advice(files.tolist())}"
        )
    return classes.str[0]
