"""How the methods work, sketched on a synthetic lesion. No model is run. N patches."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy.cluster.hierarchy import fcluster, linkage

from medtokenbudget.data.synthetic import generate
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.report.figures.examples import paint_kept, paint_tokens
from medtokenbudget.report.figures.style import MUTED, new_figure

SIDE, PIXELS = 16, 112
SAMPLE = 13  # its lesion lies off the centre
NEARNESS = 12  # shades of colour that count as much as one patch of distance


def sketch(budget: float) -> Figure:
    *_, sample = generate(SAMPLE + 1)
    pixels = np.asarray(sample.image.resize((PIXELS, PIXELS), Image.Resampling.BOX))
    blurred = sample.mask.convert("L").filter(ImageFilter.GaussianBlur(15))
    lesion, colours = _by_patch(blurred)[:, 0], _by_patch(sample.image)
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    count = token_count(budget, SIDE**2)

    def best(scores: NDArray[np.floating]) -> NDArray[np.bool_]:
        return np.isin(np.arange(SIDE**2), np.argsort(-scores, kind="stable")[:count])

    def merged(described: NDArray[np.floating]) -> NDArray[np.integer]:
        return fcluster(linkage(described, "average"), count // 2, "maxclust")

    figure = new_figure(height=1.65)
    whole, after, saving = figure.subfigures(1, 3, squeeze=False, width_ratios=[1, 2, 3])[0]
    whole.suptitle(f"All {SIDE**2} patches", size=8, weight="bold")
    after.suptitle("Choose (saves no time)", size=8, weight="bold")
    saving.suptitle("Merge or shrink (saves time)", size=8, weight="bold")
    tiles = [whole.subplots(), *after.subplots(1, 2), *saving.subplots(1, 3)]
    tiles[0].imshow(pixels, extent=(0, SIDE, 0, SIDE))
    for draw in (tiles[0].hlines, tiles[0].vlines):
        draw(range(1, SIDE), 0, SIDE, color="white", linewidth=0.35)
    paint_kept(tiles[1], pixels, best(lesion))
    paint_kept(tiles[2], pixels, best(-np.square(places - (SIDE - 1) / 2).sum(1)))
    paint_tokens(tiles[3], pixels, merged(colours))
    paint_tokens(tiles[4], pixels, merged(np.hstack([colours, NEARNESS * places])))
    paint_tokens(tiles[5], pixels, np.arange((SIDE // 2) ** 2))
    captions = ["A synthetic\nlesion", "LATS: learn\nwhere it is", "Centre: a\nfixed disc"]
    captions += ["ToMe: merge\nwhat is alike", "Spatial-ToMe:\nalike and near", "Shrink\nthe image"]
    for axes, caption in zip(tiles, captions, strict=True):
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(caption, size=8)
    figure.supxlabel("A sketch on a synthetic image, and no model's output", size=7, color=MUTED)
    return figure


def _by_patch(image: Image.Image) -> NDArray[np.floating]:
    """[N, channels]"""
    means = image.resize((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(means, float).reshape(SIDE**2, -1)
