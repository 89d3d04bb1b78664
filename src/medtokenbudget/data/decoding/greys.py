"""From 16-bit greys to 8 bits, on one scale for all the images of a study."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Scale = tuple[int, int]  # the values that are shown as black and as white
_STRAY = 0.1  # percent of the pixels at either end, which may be dead or hot
_NARROW = 8  # values that fill less than an eighth of their bits are stretched


def grey_range(image: Image.Image) -> Scale | None:
    """Of a 16-bit grey image, without its padding and stray pixels."""
    if image.mode[0] != "I":
        return None
    values = np.asarray(image)
    body = values[(values != 0) & (values != 2**16 - 1)]
    if not body.size:
        return 0, 0
    low, high = np.percentile(body, [_STRAY, 100 - _STRAY], method="lower")
    return int(low), int(high)


def fit_scale(ranges: Collection[Scale]) -> Scale:
    """The fewest bits that hold them all or, as for CT with an offset, just their span."""
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    levels = 2 ** max(8, high.bit_length())
    if levels > 256 and 0 < high - low < levels // _NARROW:
        return low, high
    return 0, levels - 1


def in_eight_bits(image: Image.Image, scale: Scale | None = None) -> Image.Image:
    """Without a `scale`, as if it were a study's only image. Pillow itself would clip at 255."""
    if image.mode[0] != "I":
        return image
    black, white = scale or fit_scale([grey_range(image) or (0, 0)])
    greys = (np.asarray(image, np.int32) - black) * 256 // (white - black + 1)
    return Image.fromarray(greys.clip(0, 255).astype(np.uint8))


def stretched(values: NDArray[Any]) -> NDArray[np.uint8]:
    """From the darkest to the brightest."""
    return np.interp(values, (values.min(), values.max()), [0, 255]).round().astype(np.uint8)
