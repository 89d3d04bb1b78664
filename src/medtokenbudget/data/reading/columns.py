"""A user's table, with its columns named by the part that they play."""

import re
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import pandas as pd

from medtokenbudget.data.reading.cells import read_tables
from medtokenbudget.data.reading.names import Index, shortest_names, without_suffix
from medtokenbudget.data.reading.problems import Problems, some, warn
from medtokenbudget.data.reading.sources import Columns
from medtokenbudget.errors import UserError

GROUP_COLUMNS = ("lesion_id", "patient_id")
BY = "by "  # before the name of a subgroup's column
# Headers, without case, spaces or punctuation. Of several for the image, the first here is used.
HEADERS = {
    "image": "image imageid imagename imagefile imagepath filename filepath file path img isicid "
    "name id imgid idcode imageindex",
    "label": "label labels dx class diagnosis target category",
    "lesion_id": "lesionid",
    "patient_id": "patientid patient subjectid",
    "split": "split set subset",
    "mask": "mask maskpath maskfile maskname maskfilename",
}
_RARER_HEADERS = {  # only where none of those above is there
    "label": "diagnostic findinglabels classname",
    "patient_id": "mrn pid patientno patientnumber participantid participant subject caseid "
    "patientname",
}
FORMULA_ERROR = r"^#(N/[A-Z]|NV|DIV/0!|\D+[!?])$"  # #N/A, #REF! and their translations
UNKNOWN = r"(?i)^(na|#?n/a|nan|null|none|unknown|-|\?)$"  # as an id, it would link all
FLAGS = dict.fromkeys(["true", "yes", "x", "✓", "✔"], "1") | dict.fromkeys(["false", "no", ""], "0")
_ROUNDED = r"(?i)\d([.,]\d+)?E\+\d+"
_LONGEST_NOTES = 30  # rows


def read_table(
    path: Path,
    columns: Columns,
    sheet: str | None,
    problems: Problems,
    roles: tuple[str, ...],
    files: Iterable[str] = (),
    subgroups: Iterable[str] = (),
) -> pd.DataFrame:
    """Every cell as text. The image's column and those of the `roles` are named by their role.

    `listed` has the image's name as it was typed, and `attrs["headers"]` is for messages.
    A row that names one of the `files` is never taken for a note.
    """
    accepted = {role: HEADERS[role].split() for role in ("image", *roles)}
    named = dict(zip(["image", "label", "lesion_id", "split"], astuple(columns), strict=True))
    taken = [_plain(name) for name in named.values() if name]
    for role, usual in accepted.items():
        given = named.get(role)
        accepted[role] = [_plain(given)] if given else [name for name in usual if name not in taken]

    def likeness(row: list[str]) -> int:
        """To a header: how many of its cells are known, if one names the images."""
        cells = [*map(_plain, row)]
        known = sum(cell in names for cell in cells for names in accepted.values())
        return known if len(cells) > 1 and set(cells) & set(accepted["image"]) else 0

    wanted = columns.image or "image, image_id or filename, or another given with --image-column"
    wanted += ", and another beside it. There must be a row for each image, not for each patient"
    needed = accepted.get("label") or [name for role in roles for name in accepted[role]]
    table = _one_sheet(read_tables(path, likeness, wanted), sheet, needed, path)
    if table.empty:
        raise UserError(f"{path} needs a header and at least one row.")
    headers = [*filter(None, table.columns)]
    if repeated := [name for name in headers if headers.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}.")
    present = {*map(_plain, headers)}.difference(taken)
    for role in _RARER_HEADERS.keys() & roles:
        if not named.get(role) and present.isdisjoint(accepted[role]):
            found = [name for name in _RARER_HEADERS[role].split() if name in present]
            accepted[role] = found if role == "label" else found[:1]  # no guess may choose a label
    table = _named_by_role(_with_subgroups(table, subgroups, accepted), accepted, path)
    table = _without_notes(table, path, files)
    if table.columns[0] == "":  # the row numbers that pandas and R write
        table = table.iloc[:, 1:]
    if "" in table:
        stray = (table[[""]] != "").any(axis=1)
        problem = "a cell under no column name; name its column, or delete it"
        problems.in_rows(path, table.index[stray], problem)
        table = table.drop(columns="")
    table = table.apply(lambda cells: cells.str.normalize("NFC"))  # é is typed in two ways

    for name in table.columns.intersection(["image", *GROUP_COLUMNS]):
        problem = f"a spreadsheet has rounded the {name}, as to 1.2E+11; export it again as text"
        problems.in_rows(path, table.index[table[name].str.fullmatch(_ROUNDED)], problem)
    for name in table.columns.intersection(GROUP_COLUMNS):
        table[name] = table[name].replace([UNKNOWN, FORMULA_ERROR], "", regex=True)
    problems.in_rows(path, table.index[table["image"] == ""], "no image name")
    if (table := table[table["image"] != ""]).empty:
        raise UserError(f"{path} names no image.")
    table = table.assign(listed=table["image"], image=shortest_names(table["image"]))
    table.attrs["headers"] = f"Its headers are {some(headers, limit=40)}."
    return table


def _plain(header: str) -> str:
    return re.sub(r"[^\w+]|_", "", header.casefold())  # ER+ is not ER-


def _one_sheet(
    tables: dict[str, pd.DataFrame], sheet: str | None, needed: list[str], path: Path
) -> pd.DataFrame:
    """The one that is named, or else the only one with any of the `needed` headers."""
    if sheet and sheet not in tables:
        raise UserError(
            f"{path} has no table in a sheet {sheet}, but in: {some(tables) or 'none'}."
        )
    names = [name for name in tables if {*map(_plain, tables[name].columns)} & {*needed}]
    if len(names := [sheet] if sheet else names or [*tables]) > 1:
        raise UserError(f"{path} has tables in the sheets {some(names)}. Name one with --sheet.")
    warn(f"these sheets of {path} are not read", [] if sheet else tables.keys() - names)
    return tables[names[0]]


def _with_subgroups(
    table: pd.DataFrame, subgroups: Iterable[str], accepted: dict[str, list[str]]
) -> pd.DataFrame:
    """Their columns get `BY` before the name. One that has a role too is copied."""
    headers = {_plain(header): header for header in table if header}
    found = {BY + name: headers[_plain(name)] for name in subgroups if _plain(name) in headers}
    with_role = {name for names in accepted.values() for name in names}
    moved = [header for header in found.values() if _plain(header) not in with_role]
    return table.assign(**{name: table[found[name]] for name in found}).drop(columns=moved)


def _named_by_role(table: pd.DataFrame, accepted: dict[str, list[str]], path: Path) -> pd.DataFrame:
    roles: dict[str, str] = {}
    for role, names in accepted.items():
        found = [header for name in names for header in table if _plain(header) == name]
        if role == "mask":  # a column of 0 and 1 holds no paths
            found = [h for h in found if not table[h].str.lower().isin([*FLAGS, "0", "1"]).all()]
        if len(found) > 1 and (role != "image" or _plain(found[0]) == _plain(found[1])):
            option = f"--{'group' if role in GROUP_COLUMNS else role}-column"
            advice = "Keep one" if role == "mask" else f"Name the {role} column with {option}"
            raise UserError(f"{path} has {some(found)}. {advice}.")
        roles |= dict.fromkeys(found[:1], role)
    # A column that merely bears a role's name must not pass for it.
    others = {name: f"{name} " for name in [*accepted, "listed"] if name in table}
    return table.rename(columns=others | roles)


def _without_notes(table: pd.DataFrame, path: Path, files: Iterable[str]) -> pd.DataFrame:
    """A legend or a total ends the table, names no file, and is unlike the rows above it."""
    forms = table["image"].replace({r"[^\W\d_]+": "a", r"\d+": "0"}, regex=True)
    cells, index = table.drop(columns="image").to_numpy(), None
    for start in range(max(1, len(table) - _LONGEST_NOTES), len(table)):
        names, gap = table["image"].iloc[start:], table.index[start] - table.index[start - 1] > 1
        if forms.iloc[start:].isin(forms.iloc[:start]).any() or not (gap or names.iloc[0]):
            continue
        columns = zip(cells[:start].T, cells[start:].T, strict=True)
        shares_cells = any(set(above) & set(below) - {""} for above, below in columns)
        if shares_cells and names.str.contains(r"\d").any():  # a legend has words for names
            continue
        index = index or Index(files)
        if not any(index.find(name) or name != without_suffix(name) for name in names):
            warn(f"these rows of {path} are read as notes", names.index)
            return table.iloc[:start]
    return table
