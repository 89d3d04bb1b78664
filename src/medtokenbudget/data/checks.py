"""Finding, before any costly work, the files that would fail later or be misread in silence."""

import hashlib
import io
import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from medtokenbudget.data import decoding
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS, refuse_oversized
from medtokenbudget.data.problems import Problems, warn
from medtokenbudget.errors import UserError
from medtokenbudget.progress import track

ASPECT_TOLERANCE = 0.05
_MOST_LABELS = 16  # soft edges and JPEG give a mask more shades than this
_UNREAD = (".webp", ".gif", ".heic", ".heif", ".avif", ".jfif", ".jpe", ".jp2", ".dcm")
_TOO_LARGE = f"have more than the limit of {MAX_PIXELS:,} pixels"


@dataclass(frozen=True)
class Look:
    """What reading a file through has shown."""

    checksum: str = ""
    aspect: float = math.nan  # width over height, once upright
    orientation: int = 1  # its EXIF tag
    depth: int = 0  # the bits that a 16-bit file uses
    several_pages: bool = False
    dark: bool = False
    empty: bool = False  # this and the next two are of a mask
    several_labels: bool = False
    white_corners: bool = False
    fault: str = ""


def open_images(source: Path) -> ImageFiles:
    for path in source.rglob("*"):
        if path.is_symlink() and path.is_dir():
            raise UserError(f"{path} links to a folder, which is not read. Link its files instead.")
    refuse_oversized(source, each=MAX_IMAGE_BYTES)
    files = ImageFiles(source)
    warn(f"files in {source} are of a type that is not read", files.names(_UNREAD))
    return files


def look_at(files: ImageFiles, names: pd.Series, problems: Problems, masks: bool) -> pd.DataFrame:
    """A `Look` for each of `names`, with its index."""
    looks = [_look(files, name, masks) for name in track(names, "masks" if masks else "images")]
    found = pd.DataFrame(map(vars, looks), names.index, list(vars(Look())))
    for fault in filter(None, found["fault"].unique()):
        problems.error(f"Files in {files.path} {fault}", names[found["fault"] == fault])
    warn("only the first page of these files is read", names[found["several_pages"].astype(bool)])
    dark = names[found["dark"].astype(bool)]
    warn("images are very dark, as when a 16-bit file uses only its low bits", dark)
    problem = "16-bit images use fewer bits than the others, and are brightened to the full range"
    warn(problem, [] if masks else names[found["depth"].between(1, found["depth"].max() - 1)])
    return found


def check_masks(
    masks: pd.DataFrame, images: pd.DataFrame | None, names: pd.Series, problems: Problems
) -> pd.Series:
    """The EXIF orientation that aligns each mask. `masks` and `images` are looks."""
    for flag, problem in {
        "empty": "masks are empty, or their lesion is too dark to read",
        "several_labels": "masks have over two colours, and only the brightest count as lesion",
        "white_corners": "masks are bright in every corner, as if inverted",
    }.items():
        warn(problem, names[masks[flag].astype(bool)])
    if images is None:
        return pd.Series(1, masks.index)
    images = images.reindex(masks.index)
    copies = masks["checksum"] == images["checksum"]
    problems.error("Masks are copies of their images", names[copies])
    other_shape = (masks["aspect"] / images["aspect"] - 1).abs() > ASPECT_TOLERANCE
    fits_turned = (masks["aspect"] * images["aspect"] - 1).abs() <= ASPECT_TOLERANCE
    sideways = other_shape & fits_turned
    # Some tools draw on the pixels as stored. Only a quarter turn shows in the mask's shape.
    untagged = (masks["orientation"] == 1) & (images["orientation"] > 1)
    quarter_turn = images["orientation"] > 4
    as_stored = untagged & quarter_turn & sideways
    unexplained = names[sideways & ~as_stored]
    problems.error("Masks lie sideways to their images, as a viewer shows those", unexplained)
    warn(
        "images are turned by an EXIF tag that their masks lack; these are taken to match the "
        "images as a viewer shows them",
        names[untagged & (fits_turned | other_shape | ~quarter_turn) & ~sideways],
    )
    stretched = names[other_shape & ~sideways]
    warn("masks have another shape than their images, and are stretched", stretched)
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
        orientation = decoding.orientation_of(image)
        several_pages = image.format == "TIFF" and getattr(image, "is_animated", False)
        image.load()
    except Image.DecompressionBombError:
        return Look(checksum, fault=_TOO_LARGE)
    except (OSError, SyntaxError, ValueError):
        if name.lower().endswith((".tif", ".tiff")):
            return Look(checksum, fault="are damaged, or a kind of TIFF that must be saved as PNG")
        if name.lower().endswith(_UNREAD):
            return Look(checksum, fault="are of a type that must be saved as JPEG or PNG")
        return Look(checksum, fault="are truncated, damaged or not images")
    if kind := decoding.unread_kind(image):
        return Look(checksum, fault=f"have {kind}, and must be converted")
    depth, shown = decoding.used_depth(image), decoding.as_shown(image)
    look = Look(checksum, shown.width / shown.height, orientation, depth, several_pages)
    return _as_mask(look, shown) if mask else replace(look, dark=_is_dark(shown, depth))


def _is_dark(image: Image.Image, depth: int) -> bool:
    """10 or 14 bits are scaled as 12 or 16, and so reach only a quarter of the range."""
    sample = image.resize((32, 32), Image.Resampling.NEAREST).convert("RGB")
    return bool(np.quantile(np.asarray(sample), 0.98) < (64 if depth > 8 else 16))


def _as_mask(look: Look, mask: Image.Image) -> Look:
    grey = decoding.white_on_black(mask)
    shades, corners = grey.histogram(), np.asarray(grey)[[0, 0, -1, -1], [0, -1, 0, -1]]
    mostly_dim = sum(shades[32:128]) > sum(shades[128:])
    return replace(
        look,
        empty=grey.getbbox() is None,
        several_labels=2 < sum(map(bool, shades)) <= _MOST_LABELS or mostly_dim,
        white_corners=bool((corners > 127).all()),
    )
