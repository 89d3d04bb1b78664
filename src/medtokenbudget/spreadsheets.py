"""CSV files that are the same bytes everywhere, and safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from medtokenbudget.errors import UserError

DECIMALS = 4
_NAMES = ["image", "label", "group", "class", "method", "against", "level", "used_by"]
_NAMES += ["lesion_id", "patient_id", "carried_by", "predicted", "model", "file", "mask", "by"]
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.]*$))")


def write_csv(table: pd.DataFrame, path: Path, decimals: int = DECIMALS) -> None:
    """Measures are rounded. Text that a spreadsheet would run gets a leading apostrophe."""
    floats = table.select_dtypes(float).columns.drop("budget", errors="ignore")
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.copy()
    safe[floats] = table[floats].round(decimals) + 0.0  # adding zero turns -0.0 into 0.0
    safe[text] = table[text].astype(object).map(_as_text)
    safe.to_csv(path, index=False, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """The inverse of `write_csv`. Only an empty cell is missing: a class may be named NA."""
    as_text = dict.fromkeys(_NAMES, str)
    try:
        table = pd.read_csv(path, dtype=as_text, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}. Restore it, or delete it.") from error
    for column in table.columns.intersection(_NAMES):
        table[column] = table[column].str.replace(f"^'(?={_FORMULA.pattern})", "", regex=True)
    return table


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
