"""A picture of what a method kept."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIZE = 448


def draw_overlay(image: Image.Image, owners: NDArray[np.integer]) -> Image.Image:
    """From a trace [N]: dropped patches are dark and, if any are merged, tokens are outlined."""
    scale = SIZE / max(image.size)
    width, height = (max(1, round(scale * side)) for side in image.size)
    pixels = np.array(image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR))
    side = math.isqrt(len(owners))
    rows, columns = (np.arange(length) * side // length for length in (height, width))
    tokens = owners.reshape(side, side)[rows[:, None], columns]
    pixels[tokens < 0] //= 4
    held = owners[owners >= 0]
    if len(np.unique(held)) < len(held):
        pixels[1:][tokens[1:] != tokens[:-1]] = 255
        pixels[:, 1:][tokens[:, 1:] != tokens[:, :-1]] = 255
    return Image.fromarray(pixels)
