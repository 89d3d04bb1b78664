"""A model's worst mistakes, as pictures of where it looked. R images, C classes."""

from collections.abc import Callable, Container
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.data.images import to_pixels
from medtokenbudget.evaluation.classification import Floats
from medtokenbudget.evaluation.truth import Truth
from medtokenbudget.report.html.gallery import Mistake, as_jpeg
from medtokenbudget.serving.model import Model

SHOWN, SIZE = 8, 224
CELLS = 8  # a side; two by two are covered at a time


def worst_mistakes(
    model: Model,
    probabilities: Floats,
    truth: Truth,
    image: Callable[[int], Image.Image],
    hidden: Container[int],
) -> list[Mistake]:
    """The cases that its threshold misses fill up to half, and the worst wrong answers the rest.

    `probabilities` are the model's own [R, C]. `image` and `hidden` go by `truth.reported`.
    """
    names, joined = truth.targets.names(model.classes), truth.targets.as_labelled(probabilities)
    labels, called = truth.labels, joined.argmax(1)
    order = np.argsort(joined[np.arange(len(labels)), labels], kind="stable")
    order = np.array([place for place in order if truth.reported[place] not in hidden], int)
    scored_as, missed = truth.targets.labels_of(len(model.classes)), np.zeros(len(labels), bool)
    if model.threshold:
        positive = scored_as[model.classes.index(model.threshold.positive)]
        missed = (labels == positive) & ~model.flagged(probabilities)
    worst = [*order[missed[order]][: SHOWN // 2], *order[(called != labels)[order]]]

    mistakes = []
    for place in [*dict.fromkeys(worst)][:SHOWN]:
        shown = image(truth.reported[place])
        weight = _looked_at(model, to_pixels(shown, model.image_size), scored_as == called[place])
        pixels = to_pixels(shown, SIZE)
        lit = (pixels * (0.15 + 0.85 * weight[..., None])).astype(np.uint8)
        said = f"Taken for {names[called[place]]} ({joined[place].max():.0%})"
        said += ", and not flagged" if missed[place] else ""
        row = int(truth.rows[place])
        mistakes.append(Mistake(row, names[labels[place]], said, as_jpeg(pixels), as_jpeg(lit)))
    return mistakes


def _looked_at(model: Model, pixels: NDArray[np.uint8], answer: NDArray[np.bool_]) -> Floats:
    """[SIZE, SIZE], from 0 to 1: how much covering each place lowers the odds of `answer` [C].

    That asks nothing of a model but its answers, so it serves every kind, and ONNX files too.
    """
    edges = np.linspace(0, len(pixels), CELLS + 1).round().astype(int)
    corners = [*product(range(CELLS - 1), repeat=2)]
    covered = np.repeat(pixels[None], 1 + len(corners), axis=0)
    for view, (y, x) in zip(covered[1:], corners, strict=True):
        view[edges[y] : edges[y + 2], edges[x] : edges[x + 2]] = pixels.mean((0, 1))
    found = model.predict(covered).astype(float).clip(1e-30)
    odds = np.log(found[:, answer].sum(1) / found[:, ~answer].sum(1).clip(1e-30))
    falls, covers = np.zeros((2, CELLS, CELLS))
    for fall, (y, x) in zip(odds[0] - odds[1:], corners, strict=True):
        falls[y : y + 2, x : x + 2] += fall
        covers[y : y + 2, x : x + 2] += 1
    weight = (falls / covers).clip(0)
    small = Image.fromarray((weight / max(weight.max(), 1e-9)).astype(np.float32))
    return np.asarray(small.resize((SIZE, SIZE), Image.Resampling.BILINEAR))
