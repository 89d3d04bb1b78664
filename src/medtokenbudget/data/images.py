"""Decoding images and masks, plain or as an augmented view."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageEnhance, ImageOps

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.errors import UserError
from medtokenbudget.seeding import seed_for

BILINEAR = Image.Resampling.BILINEAR
UNREAD_VALUES = "values that are negative, floating-point or of more than 16 bits"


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
    """Upright, and in 8 bits a channel."""
    content = files.read(name, checksum)
    try:
        image = Image.open(io.BytesIO(content))
        ImageOps.exif_transpose(image, in_place=True)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} in {files.path} is damaged or not an image.") from error
    if (depth := bit_depth(image)) is None:
        raise UserError(f"{name} in {files.path} has {UNREAD_VALUES}.")
    return in_eight_bits(image, depth)


def bit_depth(image: Image.Image) -> int | None:
    """The fewest of 8, 12 and 16 bits that hold its values: many 16-bit files use only 12."""
    if image.mode[0] not in "IF":
        return 8
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0:
        return None
    return next((bits for bits in (8, 12, 16) if values.max() < 2**bits), None)


def in_eight_bits(image: Image.Image, depth: int) -> Image.Image:
    if image.mode[0] != "I":
        return image
    # Pillow's own conversion would clip at 255.
    return Image.fromarray((np.asarray(image) >> (depth - 8)).astype(np.uint8))


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """As a viewer would show it, if it had that EXIF orientation."""
    tagged = image.copy()
    tagged.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(tagged)


def to_pixels(
    image: Image.Image, size: int, augmentation: Augmentation | None = None
) -> NDArray[np.uint8]:
    """The whole image, uncropped, as [size, size, 3]."""
    image = image.convert("RGB").resize((size, size), BILINEAR)
    if augmentation:
        image = augmentation.move(augmentation.recolour(image))
    return np.asarray(image)


def read_batches(
    files: ImageFiles, listed: Sequence[tuple[str, str]], size: int, batch_size: int, view: int = 0
) -> Iterator[NDArray[np.uint8]]:
    """[B, size, size, 3] at a time, of the images `listed` by name and checksum."""
    for start in range(0, len(listed), batch_size):
        yield np.stack(
            [
                to_pixels(decode(files, name, checksum), size, Augmentation.draw(checksum, view))
                for name, checksum in listed[start : start + batch_size]
            ]
        )


def white_on_black(mask: Image.Image) -> Image.Image:
    """Grey, whatever its two colours were. The brighter is the lesion; transparent is black."""
    if mask.has_transparency_data:
        mask = Image.alpha_composite(Image.new("RGBA", mask.size, "black"), mask.convert("RGBA"))
    grey = mask.convert("L")
    used = np.flatnonzero(grey.histogram())
    darkest, brightest = used[0] if len(used) > 1 else 0, max(used[-1], 1)
    return grey.point(np.interp(range(256), [darkest, brightest], [0, 255]).round().tolist())


def to_lesion_patches(
    mask: Image.Image, side: int, augmentation: Augmentation | None = None
) -> NDArray[np.bool_]:
    """Which patches are more than half lesion, as [side * side] in raster order."""
    mask = white_on_black(mask)
    if augmentation:  # the image is rotated once it is square, so its mask must be too
        mask = augmentation.move(mask.resize((16 * side, 16 * side), BILINEAR))
    return np.asarray(mask.resize((side, side), BILINEAR)).ravel() > 127
