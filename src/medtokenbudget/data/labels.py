"""Label and metadata tables."""

import re
from collections.abc import Collection
from dataclasses import astuple, dataclass
from pathlib import Path

import pandas as pd

from medtokenbudget.data.names import class_name, shortest_names
from medtokenbudget.data.omissions import Reason
from medtokenbudget.data.problems import Problems, collecting, some, warn
from medtokenbudget.data.splits import split_named
from medtokenbudget.data.tables import read_cells
from medtokenbudget.errors import UserError

GROUP_COLUMNS = ("lesion_id", "patient_id")
# Headers, without case, spaces or punctuation. Of several for the image, the first here is used.
_HEADERS = {
    "image": "image imageid imagename imagefile imagepath filename filepath file path img isicid "
    "name id imgid idcode imageindex",
    "label": "label labels dx class diagnosis target category",
    "lesion_id": "lesionid",
    "patient_id": "patientid patient subjectid",
    "split": "split set subset",
}
_RARER_LABELS = ("diagnostic", "findinglabels", "classname")  # only where none of those is there
_FORMULA_ERROR = r"^#(N/[A-Z]|NV|DIV/0!|\D+[!?])$"  # #N/A, #REF! and their translations
UNKNOWN = r"(?i)^(na|#?n/a|nan|null|none|unknown|-|\?)$"  # as an id, it would link all
_DECIMAL_COMMA = r"^(\d+),(\d+)$"
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_LIST = rf"\[\s*(?:(?:{_QUOTED})\s*,?\s*)*\]"  # as Python writes one
_FLAGS = {"true": "1", "false": "0", "": "0"}


@dataclass(frozen=True)
class Columns:
    """Headers that the user names, in place of the usual ones."""

    image: str | None = None
    label: str | None = None
    group: str | None = None
    split: str | None = None


def read_labels(
    path: Path, columns: Columns | None = None, leave_out: Collection[str] = ()
) -> pd.DataFrame:
    with collecting(leave_out) as problems:
        return label_rows(path, columns or Columns(), problems).drop(columns="left_out")


def label_rows(path: Path, columns: Columns, problems: Problems) -> pd.DataFrame:
    """`image`, a categorical `label`, and any group and `split` columns, by row number.

    An image without one class has no `label`, and the reason in `left_out`.
    """
    table = read_table(path, columns, problems)
    for role in ("label", "split"):
        if (name := getattr(columns, role)) and role not in table:
            raise UserError(f"{path} has no column named {name}. {_headers(table)}")
    kept = [name for name in ("image", *GROUP_COLUMNS, "split") if name in table]
    if "label" in table:
        warn(f"columns of {path} are not used", table.columns.drop([*kept, "label"]))
        labelled = _from_one_column(table["label"], path, problems)
    else:
        labelled = _from_one_hot(table, kept, path, problems)
    if "split" in table:
        table["split"] = table["split"].map(split_named)
        unknown = table.index[table["split"].isna()]
        problems.in_rows(path, unknown, "split is not train, val or test")
    return _one_row_per_image(
        _joined_findings(table[kept].join(labelled), path, problems), path, problems
    )


def read_groups(path: Path, columns: Columns, problems: Problems) -> pd.DataFrame:
    """The group columns of a metadata table, indexed by image."""
    table = read_table(path, Columns(columns.image, group=columns.group), problems, GROUP_COLUMNS)
    splits = [name for name in table if _plain(name) == "split"]
    warn(f"a split is read only from the labels, not from {path}", splits)
    groups = [name for name in GROUP_COLUMNS if name in table]
    if not groups:
        wanted = columns.group or "lesion_id or patient_id, or another given with --group-column"
        raise UserError(f"{path} has no column named {wanted}. {_headers(table)}")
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
    wanted += ", and another beside it. There must be a row for each image, not for each patient"
    table = read_cells(path, likeness, f"a column named {wanted}")
    table = table.apply(lambda cells: cells.str.normalize("NFC"))  # é is typed in two ways
    if table.columns[0] == "":  # the row numbers that pandas and R write
        table = table.iloc[:, 1:]
    if "" in table:
        stray = (table[[""]] != "").any(axis=1)
        problems.in_rows(path, table.index[stray], "a cell under no column name")
        table = table.drop(columns="")
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise UserError(f"{path} has two columns named {repeated[0]}.")
    headers = [*table.columns]
    if (
        "label" in roles
        and not columns.label
        and not {*map(_plain, headers)} & {*accepted["label"]}
    ):
        accepted["label"] = [name for name in _RARER_LABELS if name not in taken]
    table = _named_by_role(table, accepted, path)
    table.attrs["headers"] = headers
    problems.in_rows(path, table.index[table["image"] == ""], "no image name")
    images = shortest_names(table.pop("image"))
    if (images == "").all():
        raise UserError(f"{path} names no image.")
    for name in set(GROUP_COLUMNS) & set(table):
        ids = _with_decimal_points(table[name])
        table[name] = ids.replace([UNKNOWN, _FORMULA_ERROR], "", regex=True)
    return table.assign(image=images)[images != ""]


def _headers(table: pd.DataFrame) -> str:
    return f"Its headers are {some(table.attrs['headers'], limit=40)}."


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


def _from_one_column(cells: pd.Series, path: Path, problems: Problems) -> pd.DataFrame:
    names = cells.map(class_name).replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    names, in_a_list = _from_lists(names)
    problems.in_rows(path, names.index[names == ""], "no class", Reason.unlabelled)
    failed = names.str.match(_FORMULA_ERROR)
    problem = "a formula's error in place of a class"
    problems.in_rows(path, names.index[failed], problem, Reason.unlabelled)
    names = names.mask(failed, "")
    classes = set(names) - {""}

    def joining(separators: str, known: int = 2) -> list[str]:
        parts = {name: set(map(str.strip, re.split(separators, name))) for name in sorted(classes)}
        return [name for name, own in parts.items() if len((own & classes) - {name}) >= known]

    decimals = [name for name in joining(",") if re.fullmatch(_DECIMAL_COMMA, name)]
    warn("these are read as decimal numbers, not as two classes", decimals)
    # A rare finding may never stand alone, and a bar is hardly ever part of a name.
    listed = sorted({*joining("[|;,]"), *joining(r"\|", known=1), *in_a_list} - {*decimals})
    problem = f"more than one class ({some(listed)}); if that is a class of its own, rename it"
    problems.in_rows(path, names.index[names.isin(listed)], problem, Reason.multilabel)
    joined = {*joining("[+&/ ]"), *(name for name in classes if "|" in name)} - {*listed}
    warn("names that join two classes count as classes of their own", sorted(joined))
    return _labelled(_with_decimal_points(names), none=names == "", several=names.isin(listed))


def _from_lists(names: pd.Series) -> tuple[pd.Series, set[str]]:
    """With `['a']` as `a` and `[]` as blank. And the cells that list several classes."""
    lists = {
        cell: {class_name("".join(item)) for item in re.findall(_QUOTED, cell)} - {""}
        for cell in names.unique()
        if re.fullmatch(_LIST, cell)
    }
    if all(len(own) == 1 for own in lists.values()):  # then brackets may be part of the names
        return names, set()
    plain = {cell: "".join(own) for cell, own in lists.items() if len(own) < 2}
    return names.map(lambda cell: plain.get(cell, cell)), set(lists) - set(plain)


def _from_one_hot(
    table: pd.DataFrame, kept: list[str], path: Path, problems: Problems
) -> pd.DataFrame:
    classes = table.drop(columns=kept)
    flags = classes.map(str.lower).apply(_with_decimal_points).replace(_FLAGS)
    values = flags.apply(pd.to_numeric, errors="coerce")
    wrong = ~values.isin([0, 1])
    other = [f"{name} (row {rows.idxmax()})" for name, rows in wrong.items() if rows.any()]
    if classes.empty or other:
        raise UserError(
            f"{path} needs a column named label, dx or class, another given with --label-column, "
            f"or one column of 0 and 1 per class and no others. {_headers(table)} "
            f"Columns with other values: {some(other) or 'none'}."
        )
    if len(values.columns) == 1:
        raise UserError(
            f"If {values.columns[0]} is the class in {path}, say so with --label-column."
        )
    none, several = values.sum(axis=1) == 0, values.sum(axis=1) > 1
    problem = "no class; if all 0 stands for one, give that class a column of its own"
    problems.in_rows(path, values.index[none], problem, Reason.unlabelled)
    problem = "more than one class; to study one finding, name it with --label-column"
    problems.in_rows(path, values.index[several], problem, Reason.multilabel)
    used = values.columns[values.any()]  # ISIC 2019's UNK is all zero, and no class
    return _labelled(values.idxmax(axis=1).astype(pd.CategoricalDtype(used)), none, several)


def _labelled(names: pd.Series, none: pd.Series, several: pd.Series) -> pd.DataFrame:
    left_out = pd.Series("", names.index).mask(none, "unlabelled").mask(several, "multilabel")
    label = names.where(left_out == "").astype("category")
    return pd.DataFrame({"label": label, "left_out": left_out})


def _joined_findings(table: pd.DataFrame, path: Path, problems: Problems) -> pd.DataFrame:
    """Some tables give each of an image's findings a row."""
    # One name in two splits is more likely two images.
    key = table["image"] + "/" + table["split"].fillna("") if "split" in table else table["image"]
    findings = table.assign(key=key).drop_duplicates(["key", "label", "left_out"])
    several = key.isin(findings["key"][findings["key"].duplicated()])
    problem = "an image listed twice, with different classes"
    problems.in_rows(path, table.index[several], problem, Reason.multilabel)
    table = table.assign(
        label=table["label"].mask(several), left_out=table["left_out"].mask(several, "multilabel")
    )
    return table[~(several & key.duplicated())]


def _one_row_per_image(table: pd.DataFrame, path: Path, problems: Problems) -> pd.DataFrame:
    repeated = table.duplicated()
    warn(f"rows of {path} repeat an earlier one, and are ignored", table.index[repeated])
    table = table[~repeated]
    conflicting = table.index[table["image"].duplicated(keep=False)]
    problem = (
        "an image listed twice, with different entries; "
        "if they are two images, put each one's folder before the name"
    )
    problems.in_rows(path, conflicting, problem)
    return table.drop_duplicates("image")
