"""The cells of a CSV, TSV or xlsx file, as text, from its header on."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from charset_normalizer import from_bytes

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.limits import (
    MAX_CELLS,
    MAX_MERGED_CELLS,
    MAX_TABLE_BYTES,
    refuse_oversized,
)
from medtokenbudget.data.reading.problems import some, warn
from medtokenbudget.errors import UserError

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

Rows = dict[int, dict[int, str]]  # the filled cells, by row number and column
HEADER_WITHIN = 30  # rows
_END = "<end>"  # a row of its own, unless an open quotation swallows it
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_RANGE = re.compile(rb"(?:mergeCell|hyperlink)\s[^>]*?ref=[\"']([$\w]+:[$\w]+)")


def read_tables(
    path: Path, likeness: Callable[[list[str]], int], wanted: str
) -> dict[str, pd.DataFrame]:
    """By sheet. Each is indexed by row number, as a spreadsheet shows it, without empty rows.

    The header is the row of greatest `likeness`. `wanted` says, for a message, what it must have.
    """
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} cannot be read. Save it as xlsx or CSV.")
    tables, widest = {}, ["nothing"]
    for name, rows in _sheets(path) if is_workbook(path) else [("", _delimited(path, likeness))]:
        first = {number: [*rows[number].values()] for number in [*rows][:HEADER_WITHIN]}
        widest = max([*first.values(), widest], key=len)
        header = max(first, key=lambda number: likeness(first[number]), default=0)
        if not likeness(first.get(header, [])):
            continue
        rows = {number: cells for number, cells in rows.items() if number >= header}
        if len(rows) * len(set().union(*rows.values())) > MAX_CELLS:
            raise UserError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
        cells = pd.DataFrame(rows.values(), index=list(rows)).sort_index(axis=1).fillna("")
        tables[name] = cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis=1)
    if not tables:
        begins = some(widest, limit=40)
        raise UserError(f"{path} needs a header row with {wanted}. It starts with: {begins}.")
    return tables


def is_workbook(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".xlsx", ".xlsm")


def read_text(path: Path) -> str:
    refuse_oversized(path, MAX_TABLE_BYTES)
    content = _zipped_table(path) if path.suffix.lower() == ".zip" else path.read_bytes()
    if not (readings := from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"))):
        raise UserError(f"{path} is not UTF-8, UTF-16 or Western text. Save it as CSV UTF-8.")
    reading = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))
    if reading.encoding == "cp1252":  # nothing in a file tells Windows' code pages apart
        words = sorted({word for word in re.split(r"[\s,;]", str(reading)) if not word.isascii()})
        advice = "If that is wrong, save it as CSV UTF-8."
        warn(f"{path} is not UTF-8, and read as Western text it has", words, advice)
    return str(reading)


def _zipped_table(path: Path) -> bytes:
    archive = ImageFiles(path)
    names = [name for name in archive.listing() if name.lower().endswith((".csv", ".tsv"))]
    if len(names) != 1:
        raise UserError(f"{path} must hold one CSV or TSV file, but has {some(names) or 'none'}.")
    return archive.read(names[0])


def _delimited(path: Path, likeness: Callable[[list[str]], int]) -> Rows:
    """By the delimiter that shows the best header."""
    text = f"{read_text(path)}\n{_END}"

    def read(delimiter: str) -> Iterator[tuple[int, dict[int, str]]]:
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        for number, row in enumerate(lines, 1):
            if cells := {column: cell.strip() for column, cell in enumerate(row) if cell.strip()}:
                yield number, cells

    def best_header(delimiter: str) -> tuple[int, int]:
        first = [[*cells.values()] for _, cells in islice(read(delimiter), HEADER_WITHIN)]
        return max((likeness(row), len(row)) for row in first)

    try:
        rows = dict(read(max(",;\t", key=best_header)))
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file: {error}.") from error
    number, last = rows.popitem()
    if last != {0: _END}:
        raise UserError(f"{path}, row {number}: a quotation mark is never closed.")
    return rows


def _sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    from openpyxl import load_workbook  # slow to import, and seldom needed
    from openpyxl.utils import range_boundaries

    refuse_oversized(path, MAX_TABLE_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:  # openpyxl makes every cell of such a range
            spans = [s for name in archive.namelist() for s in _RANGE.findall(archive.read(name))]
        boxes = (range_boundaries(span.decode()) for span in spans)
        if (
            sum((c - a + 1) * (d - b + 1) if a and b else 2**20 for a, b, c, d in boxes)
            > MAX_MERGED_CELLS
        ):
            raise UserError(f"{path} merges or links over the limit of {MAX_MERGED_CELLS:,} cells.")
        book = load_workbook(path, data_only=True)
    except UserError:
        raise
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
    rows: Rows = {}
    for row, column in sorted(filter(shown.get, shown)):
        rows.setdefault(row, {})[column] = shown[row, column]
    return rows


def _shown(value: object, number_format: str) -> str:
    """A number that is formatted as 007 reads as 007. Beyond 15 digits, Excel has rounded it."""
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        digits = len(number_format) if re.fullmatch("0+", number_format) else 0
        return f"{value:.0f}".zfill(digits) if value < 1e15 else f"{value:E}"
    return "" if value is None else str(value).strip()
