"""Which pixels of a mask are lesion."""

from collections.abc import Collection

import numpy as np
from PIL import Image
from scipy import ndimage

from medtokenbudget.data.decoding.greys import stretched

_MOST_VALUES = 16  # of a label map; soft edges and JPEG give a mask more
_SOFT = 32  # greys at either end that such a mask has by noise


def white_on_black(mask: Image.Image, values: Collection[int] = ()) -> Image.Image:
    """The lesion is the pixels of these `values` or, without any, the brighter of two colours."""
    if values:
        return Image.fromarray(np.isin(numbered(mask), [*values])).convert("L")
    grey = _grey(mask)
    stored = np.asarray(grey)
    darkest, brightest = float(stored.min()), float(stored.max())
    if darkest == brightest:
        return Image.new("L", mask.size, 255 * (darkest == 1 or darkest > 127))
    if brightest < 255:  # JPEG overshoots at the edges, so the lesion's shade is its typical one
        brightest = float(np.median(stored[stored > darkest + (brightest - darkest) / 4]))
    return grey.point(np.interp(range(256), [darkest, brightest], [0, 255]).round().tolist())


def several_values(mask: Image.Image) -> list[int]:
    """The values of a mask that marks more than one thing, such as an organ and its tumour.

    A value between the darkest and the brightest is then no edge's shade, but fills an area.
    """
    grey = _grey(mask)
    shades = np.flatnonzero(grey.histogram())
    if len(shades) <= 2:
        return []
    if few := len(shades) <= _MOST_VALUES:
        pixels, low, high = np.asarray(grey), shades[0], shades[-1]
    else:
        pixels, low, high = np.asarray(white_on_black(mask)), _SOFT, 255 - _SOFT
    flat = (low < pixels) & (pixels < high) & (ndimage.morphological_gradient(pixels, 3) == 0)
    if few and (flat.any() or shades[-1] < _SOFT):
        return np.unique(numbered(mask)).tolist()
    if flat.sum() > (pixels > low).sum() / 10:
        return sorted({0, int(np.median(np.asarray(grey)[flat])), int(shades[-1])})
    return []


def numbered(mask: Image.Image) -> np.ndarray:
    """As the user's tools number its pixels: by the stored value, or the place in the palette."""
    return np.asarray(mask if mask.mode[0] in "IP" and mask.mode != "PA" else _grey(mask))


def _grey(mask: Image.Image) -> Image.Image:
    if mask.mode[0] == "I":
        stored = np.asarray(mask)
        fits = stored.min() >= 0 and stored.max() <= 255
        return Image.fromarray(stored.astype(np.uint8) if fits else stretched(stored))
    in_colour = mask.has_transparency_data or mask.mode == "LAB"
    grey = (mask.convert("RGBA") if in_colour else mask).convert("L")
    if not mask.has_transparency_data:
        return grey
    seen = Image.composite(grey, Image.new("L", mask.size), mask.convert("RGBA"))
    return seen if seen.getbbox() else grey  # transparent is black, unless nothing would be left
