"""The columns of a user's tables that results are broken down by."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from medtokenbudget.data.reading.columns import BY, FORMULA_ERROR, UNKNOWN
from medtokenbudget.data.reading.problems import some
from medtokenbudget.errors import UserError

MOST_LEVELS = 20
_CAPPED = r"^[<>≤≥]=? ?| ?\+$"  # as >89 or 90+, which hide a rare age
_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"
Subgroups = dict[str, pd.Categorical]  # by column: each image's level


def thirds(values: ArrayLike, names: Sequence[str] = ()) -> pd.Categorical:
    """By value, so that equal ones fall in the same third. NaN is in none."""
    values = np.asarray(values, float)
    low, high = cuts = np.nanquantile(values, [1 / 3, 2 / 3], method="lower")
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    ranges = f"up to {low:.15g}", f"over {low:.15g}, up to {high:.15g}", f"over {high:.15g}"
    return pd.Categorical.from_codes(codes, [*(names or ranges)])


def subgroups_of(rows: pd.DataFrame, columns: Sequence[str]) -> Subgroups:
    if lacking := some(name for name in columns if BY + name not in rows):
        raise UserError(f"No table has a column named {lacking}, which is a subgroup.")
    return {name: _levels(rows[BY + name].fillna(""), name) for name in columns}


def _levels(cells: pd.Series, name: str) -> pd.Categorical:
    cells = cells.mask((cells == "") | cells.str.match(FORMULA_ERROR), "unknown")
    plain = cells.str.normalize("NFKC").str.replace(_CAPPED, "", regex=True).str.replace(",", ".")
    numbers = pd.to_numeric(plain, errors="coerce").astype(float)
    words = cells[~np.isfinite(numbers) & ~cells.str.match(UNKNOWN)]
    if words.empty and numbers.nunique() > 3:
        if doubtful := some(cells[cells.str.fullmatch(_THOUSANDS)].unique(), 3):
            raise UserError(
                f"In the subgroup {name}, a comma may mark decimals or thousands: {doubtful}. "
                "Write such numbers as 1.2 or as 1200."
            )
        levels = thirds(numbers).remove_unused_categories()
        if len(levels.categories) > 1:
            return levels.add_categories("unknown").fillna("unknown").remove_unused_categories()
    if numbers.any() and words.empty:  # only among numbers does - or none mean that one is missing
        cells = cells.mask(numbers.isna(), "unknown").replace(r"[.,]0+$", "", regex=True)
    # Male and male are one, under the first spelling.
    levels = pd.Categorical(cells.groupby(cells.str.casefold()).transform("first"))
    if len(levels.categories) > MOST_LEVELS:
        why = f"these are no numbers: {some(words.unique(), 3)}" if len(words) else "most are equal"
        raise UserError(
            f"The subgroup {name} has more than {MOST_LEVELS} values, and cannot be cut into "
            f"thirds, because {why}."
        )
    return levels
