"""Decoding images and masks, plain or as an augmented view."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.errors import UserError
from medtokenbudget.seeding import seed_for

BILINEAR = Image.Resampling.BILINEAR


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


def decode(files: ImageFiles, name: str, checksum: str | None = None) -> Image.Image:
    content = files.read(name, checksum)
    try:
        image = Image.open(io.BytesIO(content))
        ImageOps.exif_transpose(image, in_place=True)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} in {files.path} is damaged or not an image.") from error
    if image.mode[0] in "IF":  # Pillow would clip these to 255 without a word
        raise UserError(f"{name} in {files.path} has more than 8 bits a channel; convert it.")
    return image


def to_pixels(
    image: Image.Image, size: int, augmentation: Augmentation | None = None
) -> NDArray[np.uint8]:
    """The whole image, uncropped, as [size, size, 3]."""
    image = image.convert("RGB").resize((size, size), BILINEAR)
    if augmentation:
        image = augmentation.move(augmentation.recolour(image))
    return np.asarray(image)


def to_lesion_patches(
    mask: Image.Image, side: int, augmentation: Augmentation | None = None
) -> NDArray[np.bool_]:
    """Which patches are more than half lesion, as [side * side] in raster order."""
    mask = mask.convert("L")  # Pillow resizes palette images by nearest neighbour
    if mask.getextrema()[1] == 1:
        mask = mask.point(lambda value: 255 * value)
    if augmentation:  # the image is rotated once it is square, so its mask must be too
        mask = augmentation.move(mask.resize((16 * side, 16 * side), BILINEAR))
    return np.asarray(mask.resize((side, side), BILINEAR)).ravel() > 127
