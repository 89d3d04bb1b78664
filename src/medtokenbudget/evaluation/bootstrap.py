"""A bootstrap that draws whole lesions, because one lesion's images are not independent.

Every measure comes back as [1 + DRAWS]: first on the images as they are, then on each draw. Draws
depend only on the groups, so the difference of two methods' measures is paired. R images.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from medtokenbudget.evaluation.classification import Floats, Labels, percent
from medtokenbudget.seeding import seed_for

DRAWS = 2000
ESTIMATE = ["mean", "low", "high", "p"]


class Bootstrap:
    def __init__(self, groups: ArrayLike, draws: int = DRAWS) -> None:
        """`groups` [R] names each image's lesion."""
        self._groups, names = pd.factorize(np.asarray(groups))
        random, count = np.random.default_rng(seed_for("bootstrap")), len(names)
        drawn = random.multinomial(count, np.full(count, 1 / count), size=draws)
        self._times = np.ascontiguousarray(np.vstack([np.ones(count), drawn]).T)  # [groups, draws]

    def total(self, values: ArrayLike, columns: ArrayLike = 0, width: int = 1) -> Floats:
        """Sums of `values` [R], each image's into its one of `width` `columns`: [width, draws]."""
        values, columns, groups = np.broadcast_arrays(values, columns, self._groups)
        # Sparse, which is quick here and gives the same sums on any number of threads.
        by_group = csr_array((values.astype(float), (columns, groups)), (width, len(self._times)))
        return by_group @ self._times

    def ratio(self, part: ArrayLike, whole: ArrayLike) -> Floats:
        """The sum of `part` [R] as a percentage of the sum of `whole` [R]."""
        return percent(self.total(part), self.total(whole))[0]

    def mean(self, values: Floats) -> Floats:
        """Over the images whose value is not NaN."""
        return self.ratio(np.nan_to_num(values), ~np.isnan(values)) / 100

    def scores(self, labels: Labels, predicted: Labels, classes: int) -> dict[str, Floats]:
        """Accuracy and macro F1."""
        present = self.total(1, labels, classes)
        hits = self.total(predicted == labels, labels, classes)
        f1 = percent(2 * hits, present + self.total(1, predicted, classes))
        return {"accuracy": percent(hits.sum(0), present.sum(0)), "macro_f1": np.nanmean(f1, 0)}


def estimate(values: Floats) -> dict[str, float]:
    """A difference on the images as they are, its 95% percentile interval, and its two-sided p."""
    draws = pd.Series(values[1:]).dropna().round(9)  # so that a tie is exactly zero
    low, high = draws.quantile([0.025, 0.975])
    tail = 1 + min((draws <= 0).sum(), (draws >= 0).sum())
    p = min(1.0, 2 * tail / (1 + len(draws))) if len(draws) else np.nan
    return dict(zip(ESTIMATE, (float(values[0]), low, high, p), strict=True))
