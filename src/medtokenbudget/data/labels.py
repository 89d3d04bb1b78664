"""Label and metadata tables."""

import csv
import io
import logging
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from medtokenbudget.data.files import IMAGE_SUFFIXES
from medtokenbudget.data.splits import SPLITS
from medtokenbudget.errors import UserError

IMAGE_COLUMNS = ("image", "image_id")
LABEL_COLUMNS = ("label", "dx")
GROUP_COLUMNS = ("lesion_id", "patient_id")
_NO_ID = r"(?i)^(na|n/a|nan|null|none|unknown|-|\?)$"  # or all such images would be one lesion

log = logging.getLogger(__name__)


def read_labels(path: Path) -> pd.DataFrame:
    """`image`, a categorical `label`, and any group and `split` columns, in the file's order."""
    table = read_table(path)
    column = next((name for name in LABEL_COLUMNS if name in table), None)
    if column:  # é typed on one system must be the class that é is on another
        label = table[column].str.normalize("NFC").astype("category")
    else:
        label = _from_one_hot(table, path)
    _refuse(path, table.index[label == ""], "no class")
    kept = [name for name in ("image", *GROUP_COLUMNS, "split") if name in table]
    if column and len(unused := table.columns.drop([*kept, column])):
        log.warning("%s: not used: %s.", path, some(unused))
    if "split" in table:
        table["split"] = table["split"].str.lower()
        _refuse(path, table.index[~table["split"].isin(SPLITS)], "split is not train, val or test")
    return table[kept].assign(label=label).reset_index(drop=True)


def read_groups(path: Path) -> pd.DataFrame:
    """The group columns of a metadata table, indexed by image."""
    table = read_table(path).set_index("image")
    groups = [name for name in GROUP_COLUMNS if name in table]
    if not groups:
        raise UserError(f"{path} has no column named {' or '.join(GROUP_COLUMNS)}.")
    return table[groups]


def read_table(path: Path) -> pd.DataFrame:
    """Every cell as text, indexed by line number, with one row per image."""
    text = read_text(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    try:
        lines = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file: {error}.") from error
    padded = pd.DataFrame([dict(enumerate(line)) for line in lines], range(1, len(lines) + 1))
    cells = padded.fillna("").map(str.strip)
    cells = cells.loc[(cells != "").any(axis=1), (cells != "").any(axis=0)]
    if len(cells) < 2:
        raise UserError(f"{path} needs a header and at least one row.")
    known = {*IMAGE_COLUMNS, *LABEL_COLUMNS, *GROUP_COLUMNS, "split"}
    plain = cells.iloc[0].str.lower().str.replace(r"[\s-]", "_", regex=True)
    header = plain.where(plain.isin(known), cells.iloc[0]).tolist()
    table = cells.iloc[1:].set_axis(header, axis=1)
    column = next((name for name in IMAGE_COLUMNS if name in header), None)
    if column is None:
        raise UserError(
            f"{path} must start with a header that has a column named "
            f"{' or '.join(IMAGE_COLUMNS)}; found {header}."
        )
    if "" in header:
        _refuse(path, table.index[(table[[""]] != "").any(axis=1)], "a cell under no column name")
    if table.columns.has_duplicates:
        raise UserError(
            f"{path} has two columns named {table.columns[table.columns.duplicated()][0]}."
        )
    table = table.drop(columns=column).assign(image=table[column].map(without_suffix))
    _refuse(path, table.index[table["image"] == ""], "no image name")
    _refuse(path, table.index[table["image"].duplicated(keep=False)], "an image listed twice")
    return table.replace(dict.fromkeys(GROUP_COLUMNS, _NO_ID), "", regex=True)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not a UTF-8 text file. Save it as one.") from error


def without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


def _from_one_hot(table: pd.DataFrame, path: Path) -> pd.Series:
    classes = table.drop(columns=["image", *GROUP_COLUMNS, "split"], errors="ignore")
    values = classes.apply(pd.to_numeric, errors="coerce")
    other = values.columns[~values.isin([0, 1]).all()]
    if classes.empty or len(other):
        raise UserError(
            f"{path} needs a column named {' or '.join(LABEL_COLUMNS)}, or one column of 0 and 1 "
            f"per class. Columns with other values: {some(other) or 'none'}."
        )
    _refuse(path, values.index[values.sum(axis=1) != 1], "no class or more than one")
    used = values.columns[values.any()]  # ISIC 2019's UNK is all zero, and no class
    return values.idxmax(axis=1).astype(pd.CategoricalDtype(used))


def _refuse(path: Path, lines: pd.Index, problem: str) -> None:
    if len(lines):
        raise UserError(f"{path}, line {some(lines)}: {problem}.")
