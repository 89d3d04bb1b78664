"""Classification metrics, in percent. R images, C classes."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Labels = NDArray[np.int64]
Floats = NDArray[np.floating]
Classes = NDArray[np.int64] | slice


def percent(part: NDArray[np.number] | float, whole: NDArray[np.number] | float) -> Floats:
    """NaN where the whole is zero."""
    return 100 * part / np.where(whole == 0, np.nan, whole)


def mean_where_defined(values: Floats) -> Floats:
    """Over the first axis, without its NaN."""
    return percent(np.nansum(values, 0), (~np.isnan(values)).sum(0)) / 100


def ranks(values: Floats) -> Floats:
    """In each column, from 1; ties share their mean. scipy.stats would take seconds to import."""
    return pd.DataFrame(values.astype(float)).rank().to_numpy()


def confusion_matrix(labels: Labels, predicted: Labels, classes: int) -> NDArray[np.int64]:
    """[true, predicted]"""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def sensitivity(confusion: NDArray[np.int64]) -> Floats:
    return percent(confusion.diagonal(), confusion.sum(1))


def specificity(confusion: NDArray[np.int64]) -> Floats:
    negatives = confusion.sum() - confusion.sum(1)
    return 100 - percent(confusion.sum(0) - confusion.diagonal(), negatives)


def f1(confusion: NDArray[np.int64]) -> Floats:
    """As in scikit-learn, a class has one if it is present or predicted."""
    return percent(2 * confusion.diagonal(), confusion.sum(0) + confusion.sum(1))


def overall(confusion: NDArray[np.int64], averaged: Classes = slice(None)) -> dict[str, float]:
    return {
        "accuracy": float(percent(confusion.trace(), confusion.sum())),
        "macro_f1": float(np.nanmean(f1(confusion)[averaged])),
        "balanced_accuracy": float(np.nanmean(sensitivity(confusion))),
    }


def auroc(labels: Labels, probabilities: Floats) -> Floats:
    """Each class against the rest, by the rank-sum formula: [R] and [R, C] to [C]."""
    positive = labels[:, None] == np.arange(probabilities.shape[1])
    count = positive.sum(0)
    rank_sum = (ranks(probabilities) * positive).sum(0)
    return percent(rank_sum - count * (count + 1) / 2, count * (len(labels) - count))
