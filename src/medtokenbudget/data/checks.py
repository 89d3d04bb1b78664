"""Finding, before any costly work, the files that would fail later or be misread in silence."""

import hashlib
import io
import math
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import UNREAD_VALUES, bit_depth, in_eight_bits, white_on_black
from medtokenbudget.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS, refuse_oversized
from medtokenbudget.data.problems import Problems
from medtokenbudget.errors import UserError

ASPECT_TOLERANCE = 0.05
_MOST_LABELS = 16  # soft edges and JPEG give a mask more shades than this
UNREAD_SUFFIXES = (".webp", ".gif", ".heic", ".avif", ".dcm")
_TOO_LARGE = f"have more than the limit of {MAX_PIXELS:,} pixels"


@dataclass(frozen=True)
class Look:
    """What reading a file through has shown."""

    checksum: str = ""
    aspect: float = math.nan  # width over height, once upright
    orientation: int = 1  # its EXIF tag
    depth: int = 0  # the bits that a 16-bit file uses
    empty: bool = False  # this and the next two are of a mask
    several_labels: bool = False
    white_corners: bool = False
    fault: str = ""


def open_images(source: Path) -> ImageFiles:
    for path in source.rglob("*"):
        if path.is_symlink() and path.is_dir():
            raise UserError(f"{path} links to a folder, which is not read. Link its files instead.")
    refuse_oversized(source, each=MAX_IMAGE_BYTES)
    return ImageFiles(source)


def look_at(files: ImageFiles, names: pd.Series, problems: Problems, masks: bool) -> pd.DataFrame:
    """A `Look` for each of `names`, with its index."""
    looks = [_look(files, name, masks) for name in names]
    faulty = defaultdict(list)
    for name, look in zip(names, looks, strict=True):
        faulty[look.fault].append(name)
    for fault in filter(None, faulty):
        problems.error(f"Files in {files.path} {fault}", faulty[fault])
    found = pd.DataFrame(map(vars, looks), names.index, list(vars(Look())))
    problems.warning(
        "16-bit images use fewer bits than the others, and are brightened to the full range",
        [] if masks else names[found["depth"].between(1, found["depth"].max() - 1)],
    )
    return found


def check_masks(
    masks: pd.DataFrame, images: pd.DataFrame | None, names: pd.Series, problems: Problems
) -> pd.Series:
    """The EXIF orientation that aligns each mask. `masks` and `images` are looks."""
    for flag, problem in {
        "empty": "masks are empty, or black on transparent",
        "several_labels": "masks have over two colours, and only the brighter half is lesion",
        "white_corners": "masks are bright in every corner, as if inverted",
    }.items():
        problems.warning(problem, names[masks[flag].astype(bool)])
    if images is None:
        return pd.Series(1, masks.index)
    images = images.reindex(masks.index)
    problems.error(
        "Masks are copies of their images", names[masks["checksum"] == images["checksum"]]
    )
    other_shape = (masks["aspect"] / images["aspect"] - 1).abs() > ASPECT_TOLERANCE
    fits_turned = (masks["aspect"] * images["aspect"] - 1).abs() <= ASPECT_TOLERANCE
    sideways = other_shape & fits_turned
    # Some tools draw on the pixels as stored. Only a quarter turn shows in the mask's shape.
    untagged = (masks["orientation"] == 1) & images["orientation"].between(2, 8)
    quarter_turn = images["orientation"] > 4
    as_stored = untagged & quarter_turn & sideways
    problems.error(
        "Masks lie sideways to their images, as a viewer shows those", names[sideways & ~as_stored]
    )
    problems.warning(
        "images are turned by an EXIF tag that their masks lack; these are taken to match the "
        "images as a viewer shows them",
        names[untagged & (fits_turned | ~quarter_turn) & ~sideways],
    )
    stretched = names[other_shape & ~sideways]
    problems.warning("masks have another shape than their images, and are stretched", stretched)
    return images["orientation"].where(as_stored, 1).astype(int)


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
        if not mask:
            image.draft(None, (128, 128))  # a JPEG is still read to its end, but far sooner
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError:
        return Look(checksum, fault=_TOO_LARGE)
    except (OSError, SyntaxError, ValueError):
        return Look(checksum, fault="are truncated, damaged or not images")
    if (depth := bit_depth(image)) is None:
        return Look(checksum, fault=f"have {UNREAD_VALUES}, and must be converted")
    look = Look(checksum, image.width / image.height, orientation, depth * (image.mode[0] == "I"))
    if not mask:
        return look
    grey = white_on_black(in_eight_bits(image, depth))
    return replace(
        look,
        empty=grey.getbbox() is None,
        several_labels=2 < np.count_nonzero(grey.histogram()) <= _MOST_LABELS,
        white_corners=bool((np.asarray(grey)[[0, 0, -1, -1], [0, -1, 0, -1]] > 127).all()),
    )
