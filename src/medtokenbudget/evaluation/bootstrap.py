"""Every interval. It covers the drawing of images, what few images can hide, and training.

The bootstrap draws whole groups, because one lesion's or patient's images are not independent.
Draws depend only on the groups, so the difference of two methods' measures is paired.

No draw holds a mistake that the images lack: five hits of five are 100% in every one. So each draw
also gets one unseen group, which goes as badly or as well as it can. That is Clopper and Pearson's
interval, carried over to any measure.

A measure comes back as [3, W]: its value, and how far the unseen group lowers and raises it.
W is the images as they are, each draw, and each fold alone. R images, C classes, K seeds.
"""

from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import stdtrit

from medtokenbudget.evaluation.classification import Floats, Labels, mean_where_defined, percent
from medtokenbudget.seeding import seed_for

DRAWS = 2000
AT_ONCE = 2**17  # groups times draws, so that memory hardly grows with the images
ESTIMATE = ["mean", "low", "high", "p"]
Limits = tuple[float, float]  # the least and the most that a measure can be
PERCENT = 0.0, 100.0


class Bootstrap:
    def __init__(
        self, groups: ArrayLike, draws: int = DRAWS, folds: ArrayLike = 0, among: ArrayLike = True
    ) -> None:
        """Each [R]: an image's group, the fold that tests it, from 0, and whether it counts."""
        self._groups, names = pd.factorize(np.asarray(groups))
        fold, counted = np.zeros(len(names), int), np.zeros(len(names), bool)
        fold[self._groups], counted[self._groups] = folds, among
        random, count = np.random.default_rng(seed_for("bootstrap")), counted.sum()
        sizes = np.diff([*range(0, draws, max(32, AT_ONCE // len(names))), draws])
        drawn = (random.multinomial(count, counted / count, size) for size in sizes)
        alone = counted & (fold == np.arange(fold.max() + 1)[:, None])
        self._draws, self._counted = slice(1, 1 + draws), counted
        # How often each group is drawn, in parts [groups, w] of W. That is about once.
        parts = chain([counted[None]], drawn, [alone])
        self._times = [np.ascontiguousarray(part.T, np.uint8) for part in parts]
        chances = random.permutation((np.arange(draws) + 0.5) / draws)
        self._unseen = np.pad(-np.log(chances), (1, len(alone)))  # [W]: its weight, 1 on average

    def ratio(self, part: ArrayLike, whole: ArrayLike) -> Floats:
        """The sum of `part` [R] as a percentage of the sum of `whole` [R]."""
        wholes = self._by_group(whole)
        values = percent(self._total(self._by_group(part)), self._total(wholes))
        return self._with_unseen(values, self._groups_in(wholes.toarray()))[0]

    def mean(self, values: Floats, limits: Limits = PERCENT) -> Floats:
        """Over the images whose value is not NaN."""
        least, most = limits
        shares = self.ratio(np.nan_to_num(values - least), (most - least) * ~np.isnan(values))
        return shares * (most - least) / 100 + [[least], [0], [0]]

    def shares(self, labels: Labels, predicted: Labels, classes: int) -> dict[str, Floats]:
        """The measures of each class against the rest, each [C, 3, W]."""
        summed = (1, labels), (1, predicted), (predicted == labels, labels)
        counts = [self._by_group(values, columns, classes) for values, columns in summed]
        in_groups = _fractions(*(count.toarray() for count in counts))
        return {
            name: self._with_unseen(percent(part, whole), self._groups_in(in_groups[name][1]))
            for name, (part, whole) in _fractions(*map(self._total, counts)).items()
        }

    def f1(self, labels: Labels, predicted: Labels, classes: int) -> Floats:
        """[C, 3, W]. It follows from the Jaccard index, which unlike F1 is a share of images."""
        index, fall, rise = self.shares(labels, predicted, classes)["jaccard"].swapaxes(0, 1)
        f1, lower, upper = (percent(2 * j, 100 + j) for j in (index, index - fall, index + rise))
        return np.stack([f1, f1 - lower, upper - f1], axis=1)

    def auroc(self, labels: Labels, probabilities: Floats) -> Floats:
        """[C, 3, W]: how often an image of the class outranks another; a tie counts half."""
        areas, classes = [], probabilities.shape[1]
        for label, scores in enumerate(probabilities.T):
            steps = np.unique(scores[labels == label])
            left, right = (np.searchsorted(steps, scores, side) for side in ("left", "right"))
            width = len(steps) + 1
            inside = self._by_group(labels == label, left, width)
            outside = sum(self._by_group(labels != label, at, width) for at in (left, right)) / 2
            for times in self._times:
                own, below = inside @ times, np.cumsum(outside @ times, 0)
                areas.append(percent((own * below).sum(0), own.sum(0) * below[-1]))
        present = self._by_group(1, labels, classes).toarray()
        ours, others = self._groups_in(present), self._groups_in(present.sum(0) - present)
        groups = 1 / (1 / ours + 1 / others)  # chance on both sides moves it
        drawn = self._with_unseen(np.concatenate(areas).reshape(classes, -1), groups)
        return drawn * [[1], [0.5], [0.5]]  # a group that is ranked by chance wins half its pairs

    def estimate(
        self, drawn: Floats, less: Floats | None = None, limits: Limits = PERCENT
    ) -> dict[str, float]:
        """The mean over seeds, its 95% interval, and the two-sided p of it being 0.

        Of a measure that was `drawn` [K, 3, W], or of its difference from `less`.
        """
        if less is not None:  # the one falls as the other rises
            drawn = drawn + less[:, [0, 2, 1]] * [[-1], [1], [1]]
        mean, (values, fall, rise) = drawn[:, 0, 0].mean(), drawn.mean(0)[:, self._draws]
        bias = mean_where_defined(values) - mean  # drawing lowers the F1 of a rare class
        values = values - bias + self._training_noise(drawn[:, 0], len(values))
        ends = np.array([values - fall, values + rise]).round(9)  # so that a tie is exactly zero
        lower, upper = ends = ends[:, ~np.isnan(values)]
        if less is None:
            lower, upper = ends.clip(*limits)
        else:  # the unseen group favours either side equally often
            lower = upper = ends.ravel()
        low = high = p = np.nan
        if len(lower):
            low, high = np.quantile(lower, 0.025), np.quantile(upper, 0.975)
            p = min(1.0, 2 * (1 + min((lower <= 0).sum(), (upper >= 0).sum())) / (1 + len(lower)))
        return dict(zip(ESTIMATE, map(float, (mean, low, high, p)), strict=True))

    def _training_noise(self, values: Floats, draws: int) -> Floats | float:
        """Student's t times the standard error between the seeds of [K, W].

        Every fold has its own training runs, so each adds its degrees of freedom.
        """
        by_fold = values[:, self._draws.stop :]
        by_fold = by_fold[:, ~np.isnan(by_fold).any(0)]
        if not (freedom := by_fold.size - by_fold.shape[1]):
            return 0.0
        error = np.sqrt(by_fold.var(0, ddof=1).mean() / by_fold.size)
        return error * _quantiles_of_t(freedom, draws)

    def _with_unseen(self, values: Floats, groups: Floats) -> Floats:
        """From percentages [C, W] that rest on `groups` [C], to [C, 3, W].

        The unseen group is one more of the independent trials that a value is worth. Their number
        follows from the draws' variance. Where there is none, it is the number of groups.
        """
        share, step = values[:, 0] / 100, 1 / groups
        deviations = values[:, self._draws].T / 100 - share
        trials = (share * (1 - share) + step) / (mean_where_defined(deviations**2) + step**2)
        weight = -np.expm1(-self._unseen / trials[:, None])
        # Draws from few groups vary less than new groups would.
        values[:, self._draws] = 100 * (share + deviations * np.sqrt(1 + 2 * step)).clip(0, 1).T
        return np.stack([values, weight * values, weight * (100 - values)], axis=1)

    def _by_group(self, values: ArrayLike, columns: ArrayLike = 0, width: int = 1) -> csr_array:
        """Sums of `values` [R], each image's into its one of `width` `columns`: [width, groups]."""
        values, columns, groups = np.broadcast_arrays(values, columns, self._groups)
        sums = csr_array((values.astype(float), (columns, groups)), (width, len(self._counted)))
        sums.eliminate_zeros()
        return sums

    def _total(self, by_group: csr_array) -> Floats:
        """[width, W]. Sparse sums are quick here, and the same on any number of threads."""
        return np.hstack([by_group @ times for times in self._times])

    def _groups_in(self, sizes: Floats) -> Floats:
        """How many equal groups each row of [C, groups] is worth, after Kish. NaN for none."""
        sizes = sizes[:, self._counted]
        return percent(sizes.sum(1) ** 2, (sizes**2).sum(1)) / 100


def over_classes(drawn: Floats) -> Floats:
    """The mean of [C, 3, W] where it is defined.

    A mistake touches two classes, so the unseen group moves the two that it can move most.
    """
    values, classes = mean_where_defined(drawn[:, 0]), (~np.isnan(drawn[:, 0])).sum(0)
    moves = np.sort(np.nan_to_num(drawn[:, 1:]), axis=0)[-2:].sum(0)
    return np.array([values, *moves / classes.clip(1)])


def _fractions(present: Floats, called: Floats, hits: Floats) -> dict[str, tuple[Floats, Floats]]:
    """Each measure's part and whole, from counts of images with the classes on their first axis."""
    images, either = present.sum(0), present + called - hits
    return {
        "sensitivity": (hits, present),
        "specificity": (images - either, images - present),
        "ppv": (hits, called),
        "npv": (images - either, images - called),
        "jaccard": (hits, either),
    }


@cache
def _quantiles_of_t(freedom: int, count: int) -> Floats:
    return stdtrit(freedom, (np.arange(count) + 0.5) / count)
