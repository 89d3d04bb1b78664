"""Figures 3 and S2: what methods leave of a few images. R images, N patches."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from medtokenbudget.methods.budgets import nearest
from medtokenbudget.report.figures.style import WIDTH, new_figure, nothing_to_show
from medtokenbudget.report.pictures import Pictures

BETWEEN = (0.5, 0.75)  # of the way from the best to the worst
SHOWN = 4  # images
_NO_TICKS: dict[str, Any] = {"xticks": [], "yticks": []}


def choose_examples(
    kept: NDArray[np.bool_], lesion: NDArray[np.bool_], labels: NDArray[Any]
) -> list[tuple[str, int]]:
    """Titles and positions, by the share of the most that the budget could keep of each lesion.

    The best and the worst are shown. Between them come the nearest of classes that are not yet.
    Without any lesion in [R, N], the first images of different classes.
    """
    candidates = np.flatnonzero(lesion.any(1))
    if not len(candidates):
        return [(f"Image {n}", index) for n, index in enumerate(first_of_classes(labels), 1)]
    kept, lesion = kept[candidates], lesion[candidates]
    share = (kept & lesion).sum(1) / np.minimum(kept.sum(1), lesion.sum(1))
    order = np.argsort(-share, kind="stable")
    classes, places = labels[candidates[order]], np.arange(len(order))
    titles = {places[-1]: "Least kept", 0: "Most kept"}
    for part in BETWEEN:
        repeats = 1.0 * np.isin(classes, classes[[*titles]]) + np.isin(places, [*titles])
        place = np.argmin(abs(places - part * places[-1]) + len(order) * repeats)
        titles.setdefault(place, f"Rank {place + 1:,}")
    return [
        (f"{title}: {share[order[place]]:.0%} of what fits", int(candidates[order[place]]))
        for place, title in sorted(titles.items())
    ]


def first_of_classes(labels: NDArray[Any]) -> list[int]:
    """A few positions: each class's first image, and then each one's second."""
    turn = pd.Series(labels).groupby(labels).cumcount()
    return [*map(int, np.argsort(turn.to_numpy(), kind="stable")[:SHOWN])]


def draw_examples(pictures: Pictures) -> Figure:
    """For LATS's first seed."""
    results, budget = pictures.results, pictures.results.budget
    if not results.ran("lats"):
        return nothing_to_show("No examples: this study does not run LATS.")
    found = pictures.predictions(after=True)["lats"][budget]
    assert found.kept is not None
    assert found.scores is not None
    examples = choose_examples(found.kept[0], pictures.lesions, pictures.labels)
    side = math.isqrt(found.kept.shape[2])
    figure = new_figure(height=1.7 * len(examples) + 0.45)
    titles = ["Image", "Mask", "LATS scores", f"Kept at β = {budget:g}"]
    grid = _tiles(figure, len(examples), titles)
    for (image, mask, scores, kept), (title, index) in zip(grid, examples, strict=True):
        pixels, lesion = pictures.pixels(index), pictures.lesion(index)
        patches = {"extent": (0, 1, 0, 1), "interpolation": "nearest"}
        image.imshow(pixels)
        image.set_ylabel(title.replace(": ", ":\n"))
        image.set_xlabel(f"Class: {pictures.labels[index]}"[:30], size=7)
        kept.set_xlabel(f"Predicted: {pictures.answer(found, index)}"[:30], size=7)
        if lesion is None:
            mask.text(0.5, 0.5, "no mask", ha="center")
            mask.set_aspect(1)
        else:
            mask.imshow(lesion.reshape(side, side), cmap="gray", vmin=0, vmax=1, **patches)
        heat = found.scores[0, index].reshape(side, side).astype(float)
        scores.imshow(heat, cmap="magma", **patches)
        paint_kept(kept, pixels, found.kept[0, index])
    return figure


def draw_regions(pictures: Pictures) -> Figure | None:
    """A row for each of a few images, and a column for each method at the headline `keep`."""
    results = pictures.results
    if not (shown := pictures.predictions(after=False)):
        return None
    keep = nearest(results.keeps, results.budget)
    chosen = first_of_classes(pictures.labels)
    traces = {
        results.label(method): owners[0, chosen]
        for method, by_budget in shown.items()
        if (owners := by_budget[keep].owners) is not None
    }
    if not traces:
        return None
    images = [pictures.pixels(index) for index in chosen]
    titles = ["Image", *traces]
    figure = new_figure(height=len(images) * min(WIDTH / len(titles), 2) + 0.7)
    figure.suptitle(f"Final tokens at keep {keep:g}, each in its mean colour", size=9)
    grid = _tiles(figure, len(images), titles, size=8)
    for index, (row, pixels) in enumerate(zip(grid, images, strict=True)):
        row[0].imshow(pixels)
        row[0].set_ylabel(pictures.labels[chosen[index]][:16], size=7)
        for axes, owners in zip(row[1:], traces.values(), strict=True):
            paint_tokens(axes, pixels, owners[index])
    return figure


def _tiles(figure: Figure, rows: int, titles: list[str], **font: Any) -> NDArray[Any]:
    grid = figure.subplots(rows, len(titles), squeeze=False, subplot_kw=_NO_TICKS)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, **font)
    return grid


def paint_kept(axes: Axes, pixels: NDArray[np.uint8], kept: NDArray[np.bool_]) -> None:
    """The patches that [N] drops are dark."""
    side = math.isqrt(len(kept))
    veil = np.zeros((side, side, 4))
    veil[..., 3] = 0.75 * ~kept.reshape(side, side)
    axes.imshow(pixels, extent=(0, 1, 0, 1))
    axes.imshow(veil, extent=(0, 1, 0, 1), interpolation="nearest")


def paint_tokens(axes: Axes, pixels: NDArray[np.uint8], owners: NDArray[np.integer]) -> None:
    """Dropped patches are black."""
    side = math.isqrt(len(owners))
    patches = pixels.reshape(side, len(pixels) // side, side, -1, 3).mean((1, 3)).reshape(-1, 3)
    together = (owners[:, None] == owners) & (owners >= 0)
    colours = (together @ patches / together.sum(1, keepdims=True).clip(1)).reshape(side, side, 3)
    axes.imshow(colours / 255, extent=(0, side, side, 0), interpolation="none")
    grid = owners.reshape(side, side)
    borders = [[(x, y + 1), (x + 1, y + 1)] for y, x in np.argwhere(grid[1:] != grid[:-1])]
    borders += [[(x + 1, y), (x + 1, y + 1)] for y, x in np.argwhere(grid[:, 1:] != grid[:, :-1])]
    axes.add_collection(LineCollection(borders, colors="white", linewidths=0.35))
