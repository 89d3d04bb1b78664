"""Intervals that cover both the drawing of images and the randomness of training.

The bootstrap draws whole groups, because one lesion's or patient's images are not independent.
Every measure comes back as [W]: on the images as they are, on each draw, and on each fold alone.
Draws depend only on the groups, so the difference of two methods' measures is paired.

R images, C classes, K seeds.
"""

from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import stdtrit

from medtokenbudget.evaluation.classification import (
    Classes,
    Floats,
    Labels,
    mean_where_defined,
    percent,
)
from medtokenbudget.seeding import seed_for

DRAWS = 2000
AT_ONCE = 64  # draws, so that memory hardly grows with the images
ESTIMATE = ["mean", "low", "high", "p"]


class Bootstrap:
    def __init__(
        self, groups: ArrayLike, draws: int = DRAWS, folds: ArrayLike = 0, among: ArrayLike = True
    ) -> None:
        """Each [R]: an image's group, the fold that tests it, from 0, and whether it counts."""
        self._groups, names = pd.factorize(np.asarray(groups))
        fold, counted = np.zeros(len(names), int), np.zeros(len(names), bool)
        fold[self._groups], counted[self._groups] = folds, among
        random, count = np.random.default_rng(seed_for("bootstrap")), counted.sum()
        sizes = np.diff([*range(0, draws, AT_ONCE), draws])
        drawn = (random.multinomial(count, counted / count, size) for size in sizes)
        alone = counted & (fold == np.arange(fold.max() + 1)[:, None])
        self._draws = draws
        # How often each group is drawn, in parts [groups, w] of W. That is about once.
        parts = chain([counted[None]], drawn, [alone])
        self._times = [np.ascontiguousarray(part.T, np.uint8) for part in parts]

    def total(self, values: ArrayLike, columns: ArrayLike = 0, width: int = 1) -> Floats:
        """Sums of `values` [R], each image's into its one of `width` `columns`: [width, W]."""
        by_group = self._by_group(values, columns, width)
        return np.hstack([by_group @ times for times in self._times])

    def _by_group(self, values: ArrayLike, columns: ArrayLike, width: int) -> csr_array:
        """[width, groups]. Sparse sums are quick here, and the same on any number of threads."""
        values, columns, groups = np.broadcast_arrays(values, columns, self._groups)
        sums = csr_array((values.astype(float), (columns, groups)), (width, len(self._times[0])))
        sums.eliminate_zeros()
        return sums

    def groups_among(self, images: ArrayLike) -> int:
        """How many groups the images that are true in [R] belong to."""
        return len(np.unique(self._groups[np.broadcast_to(images, len(self._groups))]))

    def ratio(self, part: ArrayLike, whole: ArrayLike) -> Floats:
        """The sum of `part` [R] as a percentage of the sum of `whole` [R]."""
        return percent(self.total(part), self.total(whole))[0]

    def mean(self, values: Floats) -> Floats:
        """Over the images whose value is not NaN."""
        return self.ratio(np.nan_to_num(values), ~np.isnan(values)) / 100

    def shares(
        self, labels: Labels, predicted: Labels, classes: int
    ) -> dict[str, tuple[Floats, Floats]]:
        """The measures of each class against the rest, as a part and its whole, both [C, W]."""
        present, called = self.total(1, labels, classes), self.total(1, predicted, classes)
        hits, images = self.total(predicted == labels, labels, classes), present.sum(0)
        cleared = images - present - called + hits
        return {
            "sensitivity": (hits, present),
            "specificity": (cleared, images - present),
            "ppv": (hits, called),
            "npv": (cleared, images - called),
            "f1": (2 * hits, present + called),
        }

    def scores(
        self, labels: Labels, predicted: Labels, classes: int, averaged: Classes = slice(None)
    ) -> dict[str, Floats]:
        """Accuracy, and macro F1 over the `averaged` classes."""
        shares = self.shares(labels, predicted, classes)
        accuracy = percent(*(counts.sum(0) for counts in shares["sensitivity"]))
        return {
            "accuracy": accuracy,
            "macro_f1": mean_where_defined(percent(*shares["f1"])[averaged]),
        }

    def auroc(self, labels: Labels, probabilities: Floats) -> Floats:
        """[C, W]: how often an image of the class outranks another; a tie counts half."""
        areas = []
        for label, scores in enumerate(probabilities.T):
            steps = np.unique(scores[labels == label])
            left, right = (np.searchsorted(steps, scores, side) for side in ("left", "right"))
            width = len(steps) + 1
            inside = self._by_group(labels == label, left, width)
            outside = sum(self._by_group(labels != label, at, width) for at in (left, right)) / 2
            for times in self._times:
                own, below = inside @ times, np.cumsum(outside @ times, 0)
                areas.append(percent((own * below).sum(0), own.sum(0) * below[-1]))
        return np.concatenate(areas).reshape(probabilities.shape[1], -1)

    def estimate(self, values: Floats) -> dict[str, float]:
        """From [K, W]: the mean over seeds, its 95% interval, and the two-sided p of it being 0.

        To each draw is added Student's t times the standard error between seeds. Every fold has
        its own training runs, so each adds its degrees of freedom.
        """
        mean, by_fold = values.mean(0), values[:, 1 + self._draws :]
        draws, by_fold = mean[1 : 1 + self._draws], by_fold[:, ~np.isnan(by_fold).any(0)]
        if freedom := by_fold.size - by_fold.shape[1]:
            error = np.sqrt(by_fold.var(0, ddof=1).mean() / by_fold.size)
            draws = draws + error * _quantiles_of_t(freedom, self._draws)
        draws = draws[~np.isnan(draws)].round(9)  # so that a tie is exactly zero
        low = high = p = np.nan
        if len(draws):
            low, high = np.quantile(draws, [0.025, 0.975])
            p = min(1.0, 2 * (1 + min((draws <= 0).sum(), (draws >= 0).sum())) / (1 + len(draws)))
        return dict(zip(ESTIMATE, map(float, (mean[0], low, high, p)), strict=True))


@cache
def _quantiles_of_t(freedom: int, count: int) -> Floats:
    return stdtrit(freedom, (np.arange(count) + 0.5) / count)
