"""Images and masks as arrays, plain or as an augmented view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageEnhance, ImageOps

from medtokenbudget.data.decoding import read_upright, turned, white_on_black
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.progress import track
from medtokenbudget.seeding import seed_for

BILINEAR, BOX = Image.Resampling.BILINEAR, Image.Resampling.BOX


@dataclass(frozen=True)
class Augmentation:
    flip: bool
    degrees: float
    brightness: float
    contrast: float

    @classmethod
    def draw(cls, image_checksum: str, view: int) -> Self | None:
        """The same draw for an image and its mask. View 0 is the image as it is."""
        if view == 0:
            return None
        random = np.random.default_rng(seed_for("view", image_checksum, view))
        brightness, contrast = random.uniform(0.9, 1.1, size=2)
        return cls(random.random() < 0.5, random.uniform(-15, 15), brightness, contrast)

    def move(self, image: Image.Image) -> Image.Image:
        return (ImageOps.mirror(image) if self.flip else image).rotate(self.degrees, BILINEAR)

    def recolour(self, image: Image.Image) -> Image.Image:
        brightened = ImageEnhance.Brightness(image).enhance(self.brightness)
        return ImageEnhance.Contrast(brightened).enhance(self.contrast)


def to_pixels(
    image: Image.Image, size: int, augmentation: Augmentation | None = None
) -> NDArray[np.uint8]:
    """The whole image, uncropped, as [size, size, 3]."""
    image = image.convert("RGB").resize((size, size), BILINEAR)
    if augmentation:
        image = augmentation.move(augmentation.recolour(image))
    return np.asarray(image)


def read_lesions(
    sources: Sequence[Path],
    listed: Sequence[dict[str, Any] | None],
    side: int,
    views: int = 1,
    small_lesions: bool = False,
) -> NDArray[np.bool_]:
    """[views, images, side * side], of the masks `listed`; None stands for an image without one."""
    files, lesion = ImageFiles(sources), np.zeros((views, len(listed), side * side), bool)
    for row, entry in enumerate(track(listed, "masks")):
        if entry is not None:
            mask = _joined(files, entry["files"], entry["values"])
            for view in range(views):
                augmentation = Augmentation.draw(entry["image_checksum"], view)
                lesion[view, row] = to_lesion_patches(mask, side, augmentation, small_lesions)
    return lesion


def _joined(files: ImageFiles, listed: list[Any], values: list[int]) -> Image.Image:
    """White wherever any of them has lesion."""
    masks = [
        white_on_black(turned(read_upright(files, name, checksum, mask=True), turn), values)
        for name, checksum, turn in listed
    ]
    return reduce(ImageChops.lighter, (mask.resize(masks[0].size, BILINEAR) for mask in masks))


def to_lesion_patches(
    mask: Image.Image, side: int, augmentation: Augmentation | None = None, small: bool = False
) -> NDArray[np.bool_]:
    """Which patches are more than half white, as [side * side] in raster order.

    With `small`, a lesion that has no such patch marks the one that it covers most.
    """
    if augmentation:  # the image is rotated once it is square, so its mask must be too
        mask = augmentation.move(mask.resize((16 * side, 16 * side), BILINEAR))
    patches = np.asarray(mask.resize((side, side), BILINEAR)).ravel() > 127
    if small and not patches.any() and (pixels := np.asarray(mask) > 127).any():
        covered = Image.fromarray(pixels.astype(np.float32)).resize((side, side), BOX)
        patches[np.asarray(covered).argmax()] = True
    return patches
