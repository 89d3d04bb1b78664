"""From the many ways of saving an image or a mask, to one."""

import io

import numpy as np
from PIL import ExifTags, Image

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.errors import UserError

_TAG, _TURN = ExifTags.Base, Image.Transpose
_UPRIGHT = {
    2: _TURN.FLIP_LEFT_RIGHT,
    3: _TURN.ROTATE_180,
    4: _TURN.FLIP_TOP_BOTTOM,
    5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_270,
    7: _TURN.TRANSVERSE,
    8: _TURN.ROTATE_90,
}


def decode(files: ImageFiles, name: str, checksum: str | None = None) -> Image.Image:
    """Upright, and in 8 bits a channel."""
    content = files.read(name, checksum)
    try:
        image = Image.open(io.BytesIO(content))
        image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} in {files.path} is damaged or not an image.") from error
    if kind := unread_kind(image):
        raise UserError(f"{name} in {files.path} has {kind}.")
    return as_shown(image)


def unread_kind(image: Image.Image) -> str:
    """What it has that would be misread, if anything."""
    tiff = getattr(image, "tag_v2", {})
    if 16 in tiff.get(_TAG.BitsPerSample, ()):
        if tiff.get(_TAG.PhotometricInterpretation) == 0:
            return "16 bits with white as zero"
        if image.mode[0] != "I" and tiff.get(_TAG.PlanarConfiguration) == 2:
            return "16-bit colour in separate planes"
    if image.mode == "F" or (image.mode == "I" and (np.asarray(image) >> 16).any()):
        return "values that are negative, floating-point or of more than 16 bits"
    return ""


def as_shown(image: Image.Image) -> Image.Image:
    """Of a loaded image. Loading a TIFF turns it, and removes its tag."""
    orientation = orientation_of(image)
    if depth := used_depth(image):  # Pillow's own conversion would clip at 255
        image = Image.fromarray((np.asarray(image) >> (depth - 8)).astype(np.uint8))
    return turned(image, orientation)


def used_depth(image: Image.Image) -> int:
    """The fewest of 8, 12 and 16 bits that hold a 16-bit grey image's values; 0 for any other."""
    if image.mode[0] != "I":
        return 0
    return next(bits for bits in (8, 12, 16) if np.asarray(image).max() < 2**bits)


def orientation_of(image: Image.Image) -> int:
    tag = image.getexif().get(_TAG.Orientation)
    return int(tag) if tag in _UPRIGHT else 1


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """As a viewer would show it, under that EXIF orientation."""
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def white_on_black(mask: Image.Image) -> Image.Image:
    """Grey, whatever its two colours were. The brighter is the lesion."""
    in_colour = mask.has_transparency_data or mask.mode == "LAB"
    grey = (mask.convert("RGBA") if in_colour else mask).convert("L")
    if mask.has_transparency_data:  # transparent is black, unless nothing would be left
        seen = Image.composite(grey, Image.new("L", mask.size), mask.convert("RGBA"))
        grey = seen if seen.getbbox() else grey
    values = np.asarray(grey)
    darkest, brightest = float(values.min()), float(values.max())
    if darkest == brightest:
        return Image.new("L", mask.size, 255 * (darkest == 1 or darkest > 127))
    if brightest < 255:  # JPEG overshoots at the edges, so the lesion's shade is its typical one
        brightest = float(np.median(values[values > darkest + (brightest - darkest) / 4]))
    return grey.point(np.interp(range(256), [darkest, brightest], [0, 255]).round().tolist())
