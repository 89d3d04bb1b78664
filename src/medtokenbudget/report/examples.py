"""Figure 3: what a method keeps of a few images. R images, N patches."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from medtokenbudget.report.style import new_figure

RANKS = {"Best": 1.0, "Median": 0.5, "Lower quartile": 0.25, "Worst": 0.0}


@dataclass(frozen=True)
class Example:
    title: str
    pixels: NDArray[np.uint8]  # [H, W, 3]
    lesion: NDArray[np.bool_] | None  # [N]
    scores: NDArray[np.floating]
    kept: NDArray[np.bool_]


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


def draw_examples(examples: list[Example], method: str, budget: float) -> Figure:
    figure = new_figure(height=1.55 * len(examples) + 0.45)
    grid = figure.subplots(len(examples), 4, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for axes, title in zip(
        grid[0], ("Image", "Mask", f"{method} scores", f"Kept at β = {budget:g}"), strict=True
    ):
        axes.set_title(title)
    for (image, mask, scores, kept), example in zip(grid, examples, strict=True):
        side = math.isqrt(len(example.kept))
        patches = {"extent": (0, 1, 0, 1), "interpolation": "nearest"}
        image.imshow(example.pixels)
        image.set_ylabel(example.title)
        if example.lesion is None:
            mask.text(0.5, 0.5, "no mask", ha="center")
            mask.set_aspect(1)
        else:
            mask.imshow(example.lesion.reshape(side, side), cmap="gray", vmin=0, vmax=1, **patches)
        scores.imshow(example.scores.reshape(side, side).astype(float), cmap="magma", **patches)
        veil = np.zeros((side, side, 4))
        veil[..., 3] = 0.75 * ~example.kept.reshape(side, side)
        kept.imshow(example.pixels, extent=patches["extent"])
        kept.imshow(veil, **patches)
    return figure
