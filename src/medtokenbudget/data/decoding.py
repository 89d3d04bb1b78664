"""From the many ways of saving an image or a mask, to one."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from medtokenbudget.data.files import ImageFiles, is_dicom
from medtokenbudget.data.limits import MAX_PIXELS
from medtokenbudget.data.unreadable import DAMAGED, TOO_LARGE, Unreadable
from medtokenbudget.errors import UserError

_FEWEST_GREYS = 32
BROKEN = (OSError, SyntaxError, ValueError, EOFError)
_RARE_TIFF = "are damaged, or a kind of TIFF that must be saved as PNG"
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
    try:
        image = open_image(files.read(name, checksum))
        return as_shown(loaded(image))
    except Unreadable as fault:
        raise UserError(f"{name} in {files} is among the files that {fault}.") from fault


def open_image(content: bytes) -> Image.Image:
    """By its content, whatever its file's ending. It may be yet to be `loaded`."""
    if is_dicom(content):  # first, because a DICOM file may be a TIFF as well
        from medtokenbudget.data.dicom import render  # slow to import, and seldom needed

        return render(content)
    try:
        image = Image.open(io.BytesIO(content))
    except Image.DecompressionBombError as error:
        raise Unreadable(TOO_LARGE) from error
    except BROKEN as error:
        raise Unreadable(_RARE_TIFF if content[:2] in (b"II", b"MM") else DAMAGED) from error
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(TOO_LARGE)
    return image


def loaded(image: Image.Image) -> Image.Image:
    try:
        image.load()
    except BROKEN as error:
        raise Unreadable(_RARE_TIFF if image.format == "TIFF" else DAMAGED) from error
    if kind := _unread_kind(image):
        raise Unreadable(f"have {kind}, and must be converted")
    return image


def _unread_kind(image: Image.Image) -> str:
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
    if ends := narrow_range(image):
        image = Image.fromarray(stretched(np.asarray(image), ends))
    elif depth := used_depth(image):  # Pillow's own conversion would clip at 255
        image = Image.fromarray((np.asarray(image) >> (depth - 8)).astype(np.uint8))
    return turned(image, orientation)


def stretched(values: NDArray[Any], ends: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Between those `ends`, or else from the darkest to the brightest."""
    black_to_white = np.interp(values, ends or (values.min(), values.max()), [0, 255])
    return black_to_white.round().astype(np.uint8)


def narrow_range(image: Image.Image) -> tuple[int, int] | None:
    """Its darkest and brightest value, if its top 8 bits hold hardly any greys between them.

    CT that is stored with an offset is so, once any padding around it is set aside.
    """
    if (depth := used_depth(image)) <= 8:
        return None
    values, widest = np.asarray(image), _FEWEST_GREYS << (depth - 8)
    if np.ptp(values) >= widest:
        values = values[(values != 0) & (values != 2**16 - 1)]
        # With only a few values left it is a mask, whose ground is no padding.
        if not values.size or np.ptp(values) >= widest or len(np.unique(values)) < _FEWEST_GREYS:
            return None
    return (int(values.min()), int(values.max())) if np.ptp(values) else None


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
