"""Finding, before any costly work, the files that would fail later or be misread in silence."""

import hashlib
import io
import math
import warnings
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS, refuse_oversized
from medtokenbudget.data.problems import Problems
from medtokenbudget.errors import UserError

ASPECT_TOLERANCE = 0.05
_UNREAD = (".webp", ".gif", ".heic", ".avif", ".dcm")
_TOO_LARGE = f"have more than the limit of {MAX_PIXELS:,} pixels"


@dataclass(frozen=True)
class Look:
    """What reading a file through has shown."""

    checksum: str = ""
    aspect: float = math.nan  # width over height, once upright
    brightest: float = math.nan  # of a mask
    white_corners: bool = False
    fault: str = ""


def open_images(source: Path) -> ImageFiles:
    for path in source.rglob("*"):
        if path.is_symlink() and path.is_dir():
            raise UserError(f"{path} links to a folder, which is not read. Link its files instead.")
    refuse_oversized(source, each=MAX_IMAGE_BYTES)
    return ImageFiles(source)


def unread_images(source: Path) -> list[str]:
    if source.is_dir():
        names = [file.relative_to(source).as_posix() for file in source.rglob("*")]
    else:
        with zipfile.ZipFile(source) as archive:
            names = archive.namelist()
    return sorted(name for name in names if name.lower().endswith(_UNREAD))


def look_at(files: ImageFiles, names: pd.Series, problems: Problems, masks: bool) -> pd.DataFrame:
    """A `Look` for each of `names`, with its index."""
    looks = [_look(files, name, masks) for name in names]
    faulty = defaultdict(list)
    for name, look in zip(names, looks, strict=True):
        faulty[look.fault].append(name)
    for fault in filter(None, faulty):
        problems.error(f"Files in {files.path} {fault}", faulty[fault])
    return pd.DataFrame(map(vars, looks), names.index, list(vars(Look())))


def check_masks(
    masks: pd.DataFrame, images: pd.DataFrame | None, names: pd.Series, problems: Problems
) -> None:
    """`masks` and `images` are looks, and `names` the masks' files."""
    problems.warning("masks are empty", names[masks["brightest"] == 0])
    # A lesion drawn in red, say, is less than half bright in grey, and would count as none.
    problems.error("Masks must show the lesion in white", names[masks["brightest"].between(2, 127)])
    problems.warning(
        "masks are white in every corner, as if inverted",
        names[masks["white_corners"].astype(bool)],
    )
    if images is None:
        return
    images = images.reindex(masks.index)
    problems.error(
        "Masks are copies of their images", names[masks["checksum"] == images["checksum"]]
    )
    other_shape = (masks["aspect"] / images["aspect"] - 1).abs() > ASPECT_TOLERANCE
    sideways = other_shape & ((masks["aspect"] * images["aspect"] - 1).abs() <= ASPECT_TOLERANCE)
    problems.error("Masks lie sideways to their images, as a viewer shows those", names[sideways])
    stretched = names[other_shape & ~sideways]
    problems.warning("masks have another shape than their images, and are stretched", stretched)


def _look(files: ImageFiles, name: str, mask: bool) -> Look:
    try:
        content = files.read(name)
    except UserError:
        return Look(fault="cannot be read")
    except RuntimeError:
        return Look(fault="have a password or an unusual compression; unpack the archive first")
    checksum = hashlib.sha256(content).hexdigest()
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content))
        if image.width * image.height > MAX_PIXELS:
            return Look(checksum, fault=_TOO_LARGE)
        if image.mode[0] in "IF":
            return Look(checksum, fault="have more than 8 bits a channel, and must be converted")
        aspect = image.width / image.height
        if not mask:
            image.draft(None, (64, 64))  # a JPEG is still read to its end, but far sooner
        image.load()
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) in range(5, 9)
        grey = np.asarray(image.convert("L")) if mask else np.full((1, 1), math.nan)
    except Image.DecompressionBombError:
        return Look(checksum, fault=_TOO_LARGE)
    except (OSError, SyntaxError, ValueError):
        return Look(checksum, fault="are truncated, damaged or not images")
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    return Look(checksum, 1 / aspect if turned else aspect, grey.max(), bool((corners > 127).all()))
