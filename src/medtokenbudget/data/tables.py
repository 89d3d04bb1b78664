"""The cells of a CSV, TSV or xlsx file, as text, from its header on."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.limits import MAX_WORKBOOK_BYTES, refuse_oversized
from medtokenbudget.data.problems import some
from medtokenbudget.errors import UserError

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

Rows = list[list[str]]
HEADER_WITHIN = 30  # rows
_END = "<end>"  # a row of its own, unless an open quotation swallows it
_WORKBOOKS, _OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".ods", ".numbers")


def read_cells(path: Path, likeness: Callable[[list[str]], int], wanted: str) -> pd.DataFrame:
    """Indexed by row number, as a spreadsheet shows it. Empty rows and columns are left out.

    The header is the row of greatest `likeness`. `wanted` says, for a message, what it must have.
    """
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise UserError(f"{path} cannot be read. Save it as xlsx or CSV.")
    workbook = path.suffix.lower() in _WORKBOOKS
    found = {}
    first_rows: Rows = []
    for name, rows in _sheets(path) if workbook else _by_delimiter(path):
        rows = [[cell.strip() for cell in row] for row in rows]
        first_rows += [[*filter(None, row)] for row in rows[:HEADER_WITHIN] if row != [_END]]
        scores = [0, *map(likeness, rows[:HEADER_WITHIN])]
        if (start := scores.index(max(scores)) - 1) >= 0:
            found[name] = _filled_cells(rows[start:], first=start + 1)
    if not found:
        widest = max(first_rows or [["nothing"]], key=len)
        begins = some(widest, limit=40)
        raise UserError(f"{path} needs a header row with {wanted}. It starts with: {begins}.")
    if workbook and len(found) > 1:
        raise UserError(f"{path} has tables in the sheets {', '.join(found)}. Keep only one.")
    cells = max(found.values(), key=lambda table: (table.iloc[0] != "").sum())
    if not workbook:
        if cells.iloc[-1].get(0) != _END:
            raise UserError(f"{path}, row {cells.index[-1]}: a quotation mark is never closed.")
        cells = cells[:-1]
    cells = cells.loc[:, (cells != "").any()]
    if len(cells) < 2:
        raise UserError(f"{path} needs a header and at least one row.")
    return cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis=1)


def _filled_cells(rows: Rows, first: int) -> pd.DataFrame:
    filled = {
        number: {column: cell for column, cell in enumerate(row) if cell}
        for number, row in enumerate(rows, first)
        if any(row)
    }
    return pd.DataFrame(filled.values(), index=list(filled)).sort_index(axis=1).fillna("")


def read_text(path: Path) -> str:
    content = _zipped_table(path) if path.suffix.lower() == ".zip" else path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 or UTF-16 text. Save it as CSV UTF-8.") from error


def _zipped_table(path: Path) -> bytes:
    refuse_oversized(path, MAX_WORKBOOK_BYTES)
    archive = ImageFiles(path)
    names = [name for name in archive.listing() if name.lower().endswith((".csv", ".tsv"))]
    if len(names) != 1:
        raise UserError(f"{path} must hold one CSV or TSV file, but has {some(names) or 'none'}.")
    return archive.read(names[0])


def _by_delimiter(path: Path) -> Iterator[tuple[str, Rows]]:
    text = f"{read_text(path)}\n{_END}"
    for delimiter in ",;\t":
        lines = io.StringIO(text, newline="")
        try:
            yield delimiter, list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise UserError(f"{path} is not a CSV file: {error}.") from error


def _sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    refuse_oversized(path, MAX_WORKBOOK_BYTES)
    try:
        book = load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise UserError(f"{path} is damaged, protected by a password, or not xlsx.") from error
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _sheet_rows(sheet)


def _sheet_rows(sheet: "Worksheet") -> Rows:
    # `sheet.rows` would make every cell up to the farthest formatted one, which can be billions.
    shown = {place: _shown(cell.value, cell.number_format) for place, cell in sheet._cells.items()}
    for merged in sheet.merged_cells.ranges:  # as for one patient's several images
        shown |= dict.fromkeys(merged.left, shown[merged.min_row, merged.min_col])
    rows: Rows = []
    for row, column in sorted(filter(shown.get, shown)):
        rows += [[] for _ in range(row - len(rows))]
        rows[-1] += [""] * (column - 1 - len(rows[-1])) + [shown[row, column]]
    return rows


def _shown(value: object, number_format: str) -> str:
    """A number that is formatted as 007 reads as 007."""
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return f"{value:.0f}".zfill(len(number_format) if re.fullmatch("0+", number_format) else 0)
    return "" if value is None else str(value)
