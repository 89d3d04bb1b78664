"""Figure 3: what a method keeps of a few images. R images, N patches."""

import math

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from medtokenbudget.report.figures.style import new_figure, nothing_to_show
from medtokenbudget.report.pictures import Pictures

RANKS = {"Best": 1.0, "Median": 0.5, "Lower quartile": 0.25, "Worst": 0.0}


def choose_examples(kept: NDArray[np.bool_], lesion: NDArray[np.bool_]) -> list[tuple[str, int]]:
    """Titles and positions, by the share of the most that the budget could keep of each lesion.

    Without any lesion in [R, N], the first images.
    """
    candidates = np.flatnonzero(lesion.any(1))
    if not len(candidates):
        return [(f"Image {index + 1}", index) for index in range(min(len(kept), len(RANKS)))]
    kept, lesion = kept[candidates], lesion[candidates]
    share = (kept & lesion).sum(1) / np.minimum(kept.sum(1), lesion.sum(1))
    order = np.argsort(share, kind="stable")
    chosen = {name: order[round(rank * (len(order) - 1))] for name, rank in RANKS.items()}
    return [(f"{name}: {share[i]:.0%}", int(candidates[i])) for name, i in chosen.items()]


def draw_examples(pictures: Pictures) -> Figure:
    """For LATS's first seed."""
    results, budget = pictures.results, pictures.results.budget
    if not results.ran("lats"):
        return nothing_to_show("No examples: this study does not run LATS.")
    found = pictures.predictions(after=True)["lats"][budget]
    assert found.kept is not None
    assert found.scores is not None
    examples, side = (
        choose_examples(found.kept[0], pictures.lesions),
        math.isqrt(found.kept.shape[2]),
    )
    figure = new_figure(height=1.55 * len(examples) + 0.45)
    grid = figure.subplots(len(examples), 4, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for axes, title in zip(
        grid[0], ("Image", "Mask", "LATS scores", f"Kept at β = {budget:g}"), strict=True
    ):
        axes.set_title(title)
    for (image, mask, scores, kept), (title, index) in zip(grid, examples, strict=True):
        pixels, lesion = pictures.pixels(index), pictures.lesion(index)
        patches = {"extent": (0, 1, 0, 1), "interpolation": "nearest"}
        image.imshow(pixels)
        image.set_ylabel(title)
        if lesion is None:
            mask.text(0.5, 0.5, "no mask", ha="center")
            mask.set_aspect(1)
        else:
            mask.imshow(lesion.reshape(side, side), cmap="gray", vmin=0, vmax=1, **patches)
        scores.imshow(
            found.scores[0, index].reshape(side, side).astype(float), cmap="magma", **patches
        )
        veil = np.zeros((side, side, 4))
        veil[..., 3] = 0.75 * ~found.kept[0, index].reshape(side, side)
        kept.imshow(pixels, extent=patches["extent"])
        kept.imshow(veil, **patches)
    return figure
