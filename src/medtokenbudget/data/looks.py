"""What reading one file through shows of it."""

import hashlib
import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.data import decoding
from medtokenbudget.data.files import ImageFiles, is_dicom
from medtokenbudget.data.unreadable import DAMAGED, Unreadable
from medtokenbudget.errors import UserError

_MOST_LABELS = 16  # soft edges and JPEG give a mask more shades than this
_BAND = 8  # shades on either side that count as one, for the same reason


class Look(NamedTuple):
    checksum: str = ""
    fault: str = ""  # completes "These files ..."
    aspect: float = math.nan  # width over height, once upright
    orientation: int = 1  # its EXIF tag
    depth: int = 0  # the bits that a 16-bit file uses, unless it is `narrow`
    narrow: bool = False
    several_pages: bool = False
    dicom_id: str = ""  # the patient's
    burnt_in: bool = False
    dark: bool = False  # this and the next three are of an image
    blank: bool = False
    flat: bool = False
    like_a_mask: bool = False
    empty: bool = False  # this and the next two are of a mask
    several_labels: bool = False
    white_corners: bool = False


def look(files: ImageFiles, name: str, mask: bool) -> Look:
    try:
        content = files.read(name)
    except UserError as error:
        if isinstance(error.__cause__, RuntimeError):
            return Look(fault="have a password or an unusual compression; unpack the archive first")
        return Look(fault="cannot be read")
    checksum = hashlib.sha256(content).hexdigest()
    try:
        with warnings.catch_warnings(action="ignore"):
            image = decoding.open_image(content)
        if not mask:
            image.draft(None, (128, 128))  # a JPEG is still read to its end, but far sooner
        stored = _as_stored(image)
    except Unreadable as fault:
        return Look(checksum, str(fault))
    shown = decoding.as_shown(image)
    found = stored._replace(checksum=checksum, aspect=shown.width / shown.height)
    return _as_mask(found, shown) if mask else _as_image(found, shown)


def patient_of(files: ImageFiles, name: str) -> str:
    """From a DICOM header alone, for a file whose pixels are not needed."""
    try:
        content = files.read(name)
    except UserError:
        return ""
    if not is_dicom(content):
        return ""
    from medtokenbudget.data.dicom import patient_id  # slow to import, and seldom needed

    return patient_id(content)


def _as_stored(image: Image.Image) -> Look:
    try:  # before loading, which turns a TIFF and removes its tag
        orientation = decoding.orientation_of(image)
        several_pages = image.format != "MPO" and getattr(image, "is_animated", False)
    except decoding.BROKEN as error:
        raise Unreadable(DAMAGED) from error
    narrow = bool(decoding.narrow_range(decoding.loaded(image)))
    header = {} if image.format else image.info  # only a rendered DICOM has no format
    return Look(
        orientation=orientation,
        depth=0 if narrow else decoding.used_depth(image),
        narrow=narrow,
        several_pages=several_pages,
        dicom_id=header.get("patient_id", ""),
        burnt_in=header.get("burnt_in", False),
    )


def _as_image(found: Look, image: Image.Image) -> Look:
    step = math.ceil(max(image.size) / 256)
    size = math.ceil(image.width / step), math.ceil(image.height / step)
    sample = image.resize(size, Image.Resampling.NEAREST)
    sample = sample if sample.mode in ("L", "RGB") else sample.convert("RGBA")
    shades = np.array(sample.convert("L").histogram())
    used, share = np.flatnonzero(shades), shades.cumsum() / shades.sum()
    # 10 or 14 bits are scaled as 12 or 16, and so reach only a quarter of the range.
    dark = share[63 if found.depth > 8 else 15] > 0.98
    like_a_mask = _is_like_a_mask(shades, used)
    flat = used[-1] - used[0] < 16 and not dark
    return found._replace(dark=dark, blank=len(used) == 1, flat=flat, like_a_mask=like_a_mask)


def _is_like_a_mask(shades: NDArray[np.int64], used: NDArray[np.int64]) -> bool:
    """A few shades, or two that stand far apart, on black or white. `shades` is a histogram."""
    if used[0] > _BAND and used[-1] < 255 - _BAND:
        return 1 < len(used) <= 4 and used[-1] - used[0] > 6 * _BAND  # as a colour map paints it
    if len(used) <= _MOST_LABELS // 2 or _is_a_soft_spot(shades):
        return True
    ground = shades.argmax()
    rest = shades * (abs(np.arange(256) - ground) > _BAND)
    figure = rest.argmax()
    drawn = rest[max(0, figure - _BAND) : figure + _BAND + 1].sum()
    between = rest.sum() - drawn
    return bool(abs(figure - ground) > 6 * _BAND and between < min(2 * drawn, shades.sum() / 10))


def _is_a_soft_spot(shades: NDArray[np.int64]) -> bool:
    """White on black, but so small that its blurred edge outweighs its core."""
    black, lit = shades[: _BAND + 1].sum(), shades[3 * _BAND :].sum()
    core = shades[255 - 4 * _BAND :].sum()
    return bool(black > 0.85 * shades.sum() and 0 < lit <= min(8 * core, shades.sum() / 10))


def _as_mask(found: Look, mask: Image.Image) -> Look:
    grey = decoding.white_on_black(mask)
    shades, corners = grey.histogram(), np.asarray(grey)[[0, 0, -1, -1], [0, -1, 0, -1]]
    mostly_dim = sum(shades[32:128]) > sum(shades[128:])
    return found._replace(
        empty=grey.getbbox() is None,
        several_labels=2 < sum(map(bool, shades)) <= _MOST_LABELS or mostly_dim,
        white_corners=bool((corners > 127).all()),
    )
