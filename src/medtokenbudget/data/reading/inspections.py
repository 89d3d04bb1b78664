"""What reading one file through shows of it."""

import hashlib
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from medtokenbudget.data import decoding
from medtokenbudget.data.decoding.greys import Scale, grey_range, in_eight_bits
from medtokenbudget.data.decoding.masks import several_values, white_on_black
from medtokenbudget.data.decoding.unreadable import DAMAGED, OTHER_TYPE, Unreadable
from medtokenbudget.data.files import UNREAD_TYPES, ImageFiles, is_dicom
from medtokenbudget.errors import UserError

_BAND = 8  # greys on either side that count as one, as JPEG blurs them


class Inspection(NamedTuple):
    checksum: str = ""
    fault: str = ""  # completes "These files ..."
    doubt: str = ""  # a warning
    aspect: float = math.nan  # width over height, once upright
    orientation: int = 1  # its EXIF tag
    greys: Scale | None = None  # of a 16-bit image
    drawn: bool = False  # it looks like a mask
    values: tuple[int, ...] = ()  # of a mask that marks several things
    header_id: str = ""  # this and the rest are from a DICOM header
    study: str = ""
    series: str = ""
    burnt_in: bool = False


def inspect(files: ImageFiles, name: str, mask: bool) -> Inspection:
    if name.lower().endswith(UNREAD_TYPES):
        return Inspection(fault=OTHER_TYPE)
    try:
        content = files.read(name)
    except UserError as error:
        if not error.__cause__:  # over the limit, which nobody should wait to hear
            raise
        if isinstance(error.__cause__, RuntimeError):
            return Inspection(fault="have a password or an unusual compression; unpack the archive")
        return Inspection(fault="cannot be read")
    checksum = hashlib.sha256(content).hexdigest()
    try:
        with warnings.catch_warnings(action="ignore"):
            image = decoding.open_image(content, mask)
            if not mask:
                image.draft("L", (112, 112))  # a JPEG is still read to its end, but far sooner
            orientation, several_pages = _tags(image)
            image = decoding.upright(image)
    except Unreadable as fault:
        return Inspection(checksum, str(fault))
    found = _of_mask(image) if mask else _of_image(image) | dicom_header(content)
    if several_pages:
        found["doubt"] = "only the first page of these files is read"
    return Inspection(checksum, aspect=image.width / image.height, orientation=orientation, **found)


def dicom_header(content: bytes) -> dict[str, Any]:
    if not is_dicom(content):
        return {}
    from medtokenbudget.data.decoding.dicom import header  # slow to import, and seldom needed

    return header(content)


def _tags(image: Image.Image) -> tuple[int, bool]:
    """Before it is loaded: its orientation, and whether it has several pages."""
    try:
        several_pages = image.format != "MPO" and getattr(image, "is_animated", False)
        return decoding.orientation_of(image), several_pages
    except decoding.BROKEN as error:
        raise Unreadable(DAMAGED) from error


def _of_image(image: Image.Image) -> dict[str, Any]:
    step = math.ceil(max(image.size) / 256)
    size = math.ceil(image.width / step), math.ceil(image.height / step)
    sample = decoding.as_shown(image, in_eight_bits).resize(size, Image.Resampling.NEAREST)
    shades = np.array(
        (sample.convert("RGB") if sample.mode == "LAB" else sample).convert("L").histogram()
    )
    used = np.flatnonzero(shades)
    black, lit = shades[: _BAND + 1].sum(), shades[_BAND + 1 :]
    figure = lit[max(0, lit.argmax() - _BAND) : lit.argmax() + _BAND + 1].sum()
    drawn = len(used) <= _BAND or (
        black > shades.sum() / 20 and black + figure >= 0.9 * shades.sum()
    )
    doubt = "images have almost no contrast" if used[-1] - used[0] < 2 * _BAND else ""
    if drawn and len(used) > 1:
        doubt = "images are very dark, or look like masks"
    return {"drawn": bool(drawn), "doubt": doubt, "greys": grey_range(image)}


def _of_mask(mask: Image.Image) -> dict[str, Any]:
    lesion, doubt = np.asarray(white_on_black(mask)), ""
    if not lesion.any():
        doubt = "masks are empty, or their lesion is too dark to read"
    elif (lesion[[0, 0, -1, -1], [0, -1, 0, -1]] > 127).all():
        doubt = "masks are bright in every corner, as if inverted"
    if np.count_nonzero((lesion >= 32) & (lesion < 224)) > lesion.size / 2:
        doubt = "masks have many shades, as a photograph does, and only the brighter half counts"
    return {"doubt": doubt, "values": tuple(several_values(mask))}
