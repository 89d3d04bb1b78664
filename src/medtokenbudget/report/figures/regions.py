"""Figure S2: the final tokens of a few images."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from medtokenbudget.methods.budgets import nearest
from medtokenbudget.report.figures.style import WIDTH, new_figure
from medtokenbudget.report.pictures import Pictures

SHOWN = 4


def draw_regions(pictures: Pictures) -> Figure | None:
    """A row for each of the first images, and a column for each method at the headline `keep`."""
    results = pictures.results
    keep, shown = nearest(results.keeps, results.budget), pictures.predictions(after=False)
    traces = {
        results.label(method): owners[0, :SHOWN]
        for method, by_budget in shown.items()
        if (owners := by_budget[keep].owners) is not None
    }
    if not traces:
        return None
    images = [pictures.pixels(index) for index in range(min(map(len, traces.values())))]
    columns = 1 + len(traces)
    figure = new_figure(height=len(images) * min(WIDTH / columns, 2) + 0.7)
    figure.suptitle(f"Final tokens at keep {keep:g}, each in its mean colour", size=9)
    grid = figure.subplots(
        len(images), columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )
    for axes, title in zip(grid[0], ["Image", *traces], strict=True):
        axes.set_title(title, size=8)
    for index, (row, pixels) in enumerate(zip(grid, images, strict=True)):
        row[0].imshow(pixels)
        for axes, owners in zip(row[1:], traces.values(), strict=True):
            _paint_tokens(axes, pixels, owners[index])
    return figure


def _paint_tokens(axes: Axes, pixels: NDArray[np.uint8], owners: NDArray[np.integer]) -> None:
    """Dropped patches are black."""
    side = math.isqrt(len(owners))
    patches = pixels.reshape(side, len(pixels) // side, side, -1, 3).mean((1, 3)).reshape(-1, 3)
    together = (owners[:, None] == owners) & (owners >= 0)
    colours = together @ patches / together.sum(1, keepdims=True).clip(1)
    axes.imshow(
        colours.reshape(side, side, 3) / 255, extent=(0, side, side, 0), interpolation="none"
    )
    grid = owners.reshape(side, side)
    borders = [[(x, y + 1), (x + 1, y + 1)] for y, x in np.argwhere(grid[1:] != grid[:-1])]
    borders += [[(x + 1, y), (x + 1, y + 1)] for y, x in np.argwhere(grid[:, 1:] != grid[:, :-1])]
    axes.add_collection(LineCollection(borders, colors="white", linewidths=0.35))
