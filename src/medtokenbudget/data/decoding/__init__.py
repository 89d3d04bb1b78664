"""From the many ways of saving an image or a mask, to what a viewer shows."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import ExifTags, Image

from medtokenbudget.data.decoding.greys import Scale, in_eight_bits
from medtokenbudget.data.decoding.masks import white_on_black
from medtokenbudget.data.decoding.unreadable import DAMAGED, OTHER_TYPE, TOO_LARGE, Unreadable
from medtokenbudget.data.files import ImageFiles, is_dicom
from medtokenbudget.data.limits import MAX_PIXELS
from medtokenbudget.errors import UserError

__all__ = ["decode", "white_on_black"]

BROKEN = (OSError, SyntaxError, ValueError, EOFError)
_FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "AVIF", "JPEG2000", "PPM"]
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


def decode(
    files: ImageFiles, name: str, checksum: str | None = None, scale: Scale | None = None
) -> Image.Image:
    """Upright, opaque, and in 8 bits a channel. `scale` is for 16-bit greys."""
    return as_shown(read_upright(files, name, checksum), partial(in_eight_bits, scale=scale))


def read_upright(
    files: ImageFiles, name: str, checksum: str | None = None, mask: bool = False
) -> Image.Image:
    try:
        return upright(open_image(files.read(name, checksum), mask))
    except Unreadable as fault:
        raise UserError(f"{name} in {files} is among the files that {fault}.") from fault


def open_image(content: bytes, mask: bool = False) -> Image.Image:
    """By its content, whatever its file's ending. Its pixels may be yet to be loaded."""
    if is_dicom(content):  # first, because a DICOM file may be a TIFF as well
        from medtokenbudget.data.decoding.dicom import render  # slow to import, and seldom needed

        return render(content, mask)
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise Unreadable(TOO_LARGE) from error
    except BROKEN as error:
        if content[4:8] == b"ftyp":  # phones save HEIC under any ending
            raise Unreadable(OTHER_TYPE) from error
        raise Unreadable(_RARE_TIFF if content[:2] in (b"II", b"MM") else DAMAGED) from error
    tiff = getattr(image, "tag_v2", {})
    tile = tiff.get(_TAG.TileWidth, 0) * tiff.get(_TAG.TileLength, 0)
    if max(image.width * image.height, tile) > MAX_PIXELS:
        raise Unreadable(TOO_LARGE)
    return image


def upright(image: Image.Image) -> Image.Image:
    """Loaded, and with its values as they are stored."""
    try:
        image.load()  # which turns a TIFF, and removes its tag
        orientation = orientation_of(image)
    except BROKEN as error:
        raise Unreadable(_RARE_TIFF if image.format == "TIFF" else DAMAGED) from error
    if kind := _unread_kind(image):
        raise Unreadable(f"have {kind}, and must be converted")
    return turned(image, orientation)


def as_shown(image: Image.Image, eight_bits: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """On black, since what lies under a transparent pixel may be something that was erased."""
    image = eight_bits(image)
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    return Image.composite(image.convert("RGB"), Image.new("RGB", image.size), image)


def orientation_of(image: Image.Image) -> int:
    tag = image.getexif().get(_TAG.Orientation)
    return int(tag) if tag in _UPRIGHT else 1


def turned(image: Image.Image, orientation: int) -> Image.Image:
    """As a viewer would show it, under that EXIF orientation."""
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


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
