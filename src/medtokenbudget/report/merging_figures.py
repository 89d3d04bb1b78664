"""The figures of the Spatial-ToMe study."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from medtokenbudget.evaluation.merging import StoredCut
from medtokenbudget.report.merging_results import MergingResults
from medtokenbudget.report.pictures import Pictures
from medtokenbudget.report.style import ACCENT, SECONDARY, WIDTH, new_figure, plain_log_axis

SHOWN = 4


def accuracy_against_cost(results: MergingResults) -> Figure:
    """A line runs through one method's values of `keep`."""
    panels = {"gflops": "GFLOPs per image"}
    if results.speed is not None:
        panels["images_per_second"] = "Images a second"
    figure, vanilla = new_figure(height=3.5), results.mean("vanilla", 1.0)
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (cost, title) in zip(grid, panels.items(), strict=True):
        spare, markers = cycle(SECONDARY), cycle("os^vDPX")
        for method in results.methods:
            rows = results.means[results.means["method"] == method]
            ours = method == "spatial_tome"
            style = {"color": ACCENT if ours else next(spare), "zorder": 2 + ours}
            label = results.label(method)
            axes.plot(rows[cost], rows["accuracy"], marker=next(markers), label=label, **style)
        axes.plot(vanilla[cost], vanilla["accuracy"], "k*", ms=9, label=results.label("vanilla"))
        axes.set_xlabel(title)
        plain_log_axis(axes)
    grid[0].set_ylabel("Accuracy (%)")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def draw_regions(results: MergingResults, cuts: Sequence[StoredCut], pictures: Pictures) -> Figure:
    """A row for each of the first images, and a column for each method at the headline `keep`."""
    keep = results.headline_keep
    traces = {results.label(c.method): c.read()["owners"][:SHOWN] for c in cuts if c.keep == keep}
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
