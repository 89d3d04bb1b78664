"""Whether probabilities can be taken at their word. R images, C classes."""

import numpy as np

from medtokenbudget.evaluation.classification import Floats, Labels

BINS = 10


def brier(labels: Labels, probabilities: Floats) -> Floats:
    """[R]: the squared error of [R, C], summed over classes."""
    return np.square(probabilities - (labels[:, None] == np.arange(probabilities.shape[1]))).sum(1)


def log_loss(labels: Labels, probabilities: Floats) -> Floats:
    """[R]"""
    return -np.log(probabilities[np.arange(len(labels)), labels].astype(float).clip(1e-30))


def reliability(labels: Labels, probabilities: Floats) -> tuple[Floats, Floats, Floats]:
    """By equal bins of the highest probability: the images, its sum, and the right answers."""
    confidence = probabilities.max(1).astype(float)
    bins = (BINS * confidence).astype(int).clip(max=BINS - 1)
    summed = np.ones(len(labels)), confidence, probabilities.argmax(1) == labels
    images, expected, right = (np.bincount(bins, values, BINS) for values in summed)
    return images, expected, right  # type: ignore[return-value]


def calibration_error(labels: Labels, probabilities: Floats) -> float:
    """The expected calibration error, in percent."""
    _, expected, right = reliability(labels, probabilities)
    return 100 * float(np.abs(expected - right).sum()) / len(labels)
