"""Label and metadata tables."""

import re
from dataclasses import astuple, dataclass
from pathlib import Path

import pandas as pd

from medtokenbudget.data.names import class_name, shortest_names
from medtokenbudget.data.problems import Problems, collecting, some, warn
from medtokenbudget.data.splits import split_named
from medtokenbudget.data.tables import read_cells
from medtokenbudget.errors import UserError

GROUP_COLUMNS = ("lesion_id", "patient_id")
# Headers, without case, spaces or punctuation. Of several for the image, the first here is used.
_HEADERS = {
    "image": "image imageid imagename imagefile imagepath filename filepath file path img isicid "
    "name id",
    "label": "label labels dx class diagnosis target category",
    "lesion_id": "lesionid",
    "patient_id": "patientid patient subjectid",
    "split": "split set subset",
}
_FORMULA_ERROR = r"^#(N/[A-Z]|NV|DIV/0!|\D+[!?])$"  # #N/A, #REF! and their translations
_NO_ID = r"(?i)^(na|#?n/a|nan|null|none|unknown|-|\?)$"  # or all such images would be one lesion
_DECIMAL_COMMA = r"^(\d+),(\d+)$"
_FLAGS = {"true": "1", "false": "0", "": "0"}


@dataclass(frozen=True)
class Columns:
    """Headers that the user names, in place of the usual ones."""

    image: str | None = None
    label: str | None = None
    group: str | None = None
    split: str | None = None


def read_labels(path: Path, columns: Columns | None = None) -> pd.DataFrame:
    with collecting() as problems:
        return label_rows(path, columns or Columns(), problems)


def label_rows(path: Path, columns: Columns, problems: Problems) -> pd.DataFrame:
    """`image`, a categorical `label`, and any group and `split` columns, by row number."""
    table = read_table(path, columns, problems)
    for role in ("label", "split"):
        if (name := getattr(columns, role)) and role not in table:
            raise UserError(f"{path} has no column named {name}.")
    kept = [name for name in ("image", *GROUP_COLUMNS, "split") if name in table]
    if "label" in table:
        warn(f"columns of {path} are not used", table.columns.drop([*kept, "label"]))
        label = _from_one_column(table["label"], path, problems)
    else:
        label = _from_one_hot(table.drop(columns=kept), path, problems)
    if "split" in table:
        table["split"] = table["split"].map(split_named)
        unknown = table.index[table["split"].isna()]
        problems.in_rows(path, unknown, "split is not train, val or test")
    return _one_row_per_image(table[kept].assign(label=label), path, problems)


def read_groups(path: Path, columns: Columns, problems: Problems) -> pd.DataFrame:
    """The group columns of a metadata table, indexed by image."""
    table = read_table(path, Columns(columns.image, group=columns.group), problems, GROUP_COLUMNS)
    splits = [name for name in table if _plain(name) == "split"]
    warn(f"a split is read only from the labels, not from {path}", splits)
    groups = [name for name in GROUP_COLUMNS if name in table]
    if not groups:
        raise UserError(f"{path} has no column named {columns.group or 'lesion_id or patient_id'}.")
    unused = table.columns.drop(["image", *groups, *splits])
    warn(f"columns of {path} are not used", unused)
    return _one_row_per_image(table[["image", *groups]], path, problems).set_index("image")


def read_table(
    path: Path, columns: Columns, problems: Problems, roles: tuple[str, ...] = tuple(_HEADERS)
) -> pd.DataFrame:
    """Every cell as text. The image's column and those of the `roles` are named by their role."""
    accepted = {role: _HEADERS[role].split() for role in ("image", *roles)}
    named = dict(zip(["image", "label", "lesion_id", "split"], astuple(columns), strict=True))
    taken = [_plain(name) for name in named.values() if name]
    for role, usual in accepted.items():
        given = named.get(role)
        accepted[role] = [_plain(given)] if given else [name for name in usual if name not in taken]

    def likeness(row: list[str]) -> int:
        """To a header: how many of its cells are known, if one names the images."""
        cells = [*map(_plain, filter(None, row))]
        known = sum(cell in names for cell in cells for names in accepted.values())
        return known if len(cells) > 1 and set(cells) & set(accepted["image"]) else 0

    wanted = columns.image or "image, image_id or filename, or another given with --image-column"
    table = read_cells(path, likeness, f"a column named {wanted}, and another beside it")
    table = table.apply(lambda cells: cells.str.normalize("NFC"))  # é is typed in two ways
    if table.columns[0] == "":  # the row numbers that pandas and R write
        table = table.iloc[:, 1:]
    if "" in table:
        stray = (table[[""]] != "").any(axis=1)
        problems.in_rows(path, table.index[stray], "a cell under no column name")
        table = table.drop(columns="")
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise UserError(f"{path} has two columns named {repeated[0]}.")
    table = _named_by_role(table, accepted, path)
    problems.in_rows(path, table.index[table["image"] == ""], "no image name")
    images = shortest_names(table.pop("image"))
    if (images == "").all():
        raise UserError(f"{path} names no image.")
    for name in set(GROUP_COLUMNS) & set(table):
        ids = _with_decimal_points(table[name])
        table[name] = ids.replace([_NO_ID, _FORMULA_ERROR], "", regex=True)
    return table.assign(image=images)[images != ""]


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _with_decimal_points(cells: pd.Series) -> pd.Series:
    return cells.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)


def _named_by_role(table: pd.DataFrame, accepted: dict[str, list[str]], path: Path) -> pd.DataFrame:
    roles: dict[str, str] = {}
    for role, names in accepted.items():
        found = [header for name in names for header in table if _plain(header) == name]
        if len(found) > 1 and (role != "image" or _plain(found[0]) == _plain(found[1])):
            option = f"--{'group' if role in GROUP_COLUMNS else role}-column"
            raise UserError(f"{path} has {some(found)}. Name the {role} column with {option}.")
        roles |= dict.fromkeys(found[:1], role)
    # A column that merely bears a role's name must not pass for it.
    others = {name: f"{name} " for name in accepted if name in table and name not in roles}
    return table.rename(columns=roles | others)


def _from_one_column(cells: pd.Series, path: Path, problems: Problems) -> pd.Series:
    names = cells.map(class_name).replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    problems.in_rows(path, names.index[names == ""], "no class")
    failed = names.str.match(_FORMULA_ERROR)
    problems.in_rows(path, names.index[failed], "a formula's error in place of a class")
    names = names.mask(failed, "")
    classes = set(names) - {""}

    def joining(separators: str) -> list[str]:
        parts = {name: set(map(str.strip, re.split(separators, name))) for name in sorted(classes)}
        return [name for name, own in parts.items() if len(own & classes) > 1]

    decimals = [name for name in joining(",") if re.fullmatch(_DECIMAL_COMMA, name)]
    warn("these are read as decimal numbers, not as two classes", decimals)
    listed = [name for name in joining("[|;,]") if name not in decimals]
    problem = f"more than one class ({some(listed)}); if that is a class of its own, rename it"
    problems.in_rows(path, names.index[names.isin(listed)], problem)
    warn("names that join two classes count as classes of their own", joining("[+&/]"))
    return _with_decimal_points(names).where(~names.isin(["", *listed])).astype("category")


def _from_one_hot(classes: pd.DataFrame, path: Path, problems: Problems) -> pd.Series:
    flags = classes.map(str.lower).apply(_with_decimal_points).replace(_FLAGS)
    values = flags.apply(pd.to_numeric, errors="coerce")
    wrong = ~values.isin([0, 1])
    other = [f"{name} (row {rows.idxmax()})" for name, rows in wrong.items() if rows.any()]
    if classes.empty or other:
        raise UserError(
            f"{path} needs a column named label, dx or class, another given with --label-column, "
            "or one column of 0 and 1 per class and no others. "
            f"Columns with other values: {some(other) or 'none'}."
        )
    if len(values.columns) == 1:
        raise UserError(
            f"If {values.columns[0]} is the class in {path}, say so with --label-column."
        )
    single = values.sum(axis=1) == 1
    problems.in_rows(path, values.index[~single], "no class or more than one")
    used = values.columns[values.any()]  # ISIC 2019's UNK is all zero, and no class
    return values.idxmax(axis=1).where(single).astype(pd.CategoricalDtype(used))


def _one_row_per_image(table: pd.DataFrame, path: Path, problems: Problems) -> pd.DataFrame:
    repeated = table.duplicated()
    warn(f"rows of {path} repeat an earlier one, and are ignored", table.index[repeated])
    table = table[~repeated]
    conflicting = table.index[table["image"].duplicated(keep=False)]
    problems.in_rows(path, conflicting, "an image listed twice, with different entries")
    return table.drop_duplicates("image")
