"""Whether probabilities can be taken at their word. R images, C classes."""

import numpy as np

from medtokenbudget.evaluation.classification import Floats, Labels

BINS = 10
DOUBT = 0.5  # the standard deviation of a prior on the temperature's logarithm


def tempered(probabilities: Floats, temperature: float) -> Floats:
    """[R, C], as if their logits had been divided by it."""
    powers = probabilities.astype(float) ** (1 / temperature)
    return (powers / powers.sum(1, keepdims=True)).astype(np.float32)


def fit_temperature(labels: Labels, probabilities: Floats) -> float:
    """Of least log-loss. The prior keeps a few right answers from making a model sure of all."""
    logs = np.linspace(-2, 2, 201)
    losses = [log_loss(labels, tempered(probabilities, t)).sum() for t in np.exp(logs)]
    return round(float(np.exp(logs[np.argmin(losses + (logs / DOUBT) ** 2 / 2)])), 4)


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
