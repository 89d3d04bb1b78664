"""The columns of a user's tables that results are broken down by."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from medtokenbudget.data.reading.columns import BY, FORMULA_ERROR, UNKNOWN
from medtokenbudget.data.reading.problems import some
from medtokenbudget.errors import UserError

MOST_LEVELS = 20
Subgroups = dict[str, pd.Categorical]  # by column: each image's level


def thirds(values: ArrayLike, names: Sequence[str] = ()) -> pd.Categorical:
    """By value, so that equal ones fall in the same third. NaN is in none."""
    low, high = cuts = np.nanquantile(values := np.asarray(values, float), [1 / 3, 2 / 3])
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    ranges = f"up to {low:.4g}", f"over {low:.4g}, up to {high:.4g}", f"over {high:.4g}"
    return pd.Categorical.from_codes(codes, [*(names or ranges)])


def subgroups_of(rows: pd.DataFrame, columns: Sequence[str]) -> Subgroups:
    if lacking := some(name for name in columns if BY + name not in rows):
        raise UserError(f"No table has a column named {lacking}, which is a subgroup.")
    return {name: _levels(rows[BY + name].fillna(""), name) for name in columns}


def _levels(cells: pd.Series, name: str) -> pd.Categorical:
    cells = cells.mask((cells == "") | cells.str.match(UNKNOWN) | cells.str.match(FORMULA_ERROR))
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    words = cells[cells.notna() & ~np.isfinite(numbers)]
    if words.empty and numbers.nunique() > 3:
        levels = thirds(numbers)
    elif words.empty:
        levels = pd.Categorical(numbers).rename_categories("{:.15g}".format)
    else:  # Male and male are one, under the first spelling
        levels = pd.Categorical(cells.groupby(cells.str.casefold()).transform("first"))
    if len(levels.categories) > MOST_LEVELS:
        raise UserError(
            f"The subgroup {name} has more than {MOST_LEVELS} values, and cannot be cut into "
            f"thirds, because these are no numbers: {some(words.unique(), 3)}."
        )
    return levels.add_categories("unknown").fillna("unknown").remove_unused_categories()
