"""Reduce every mask to the backbone's grid, in every view."""

import json
import logging
from pathlib import Path

import numpy as np

from medtokenbudget.data.decoding import decode, turned
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import Augmentation, to_lesion_patches

log = logging.getLogger(__name__)


def run(out: Path, sources: list[Path], listing: Path, side: int, views: int) -> None:
    """Writes bool [views, rows, N]. `listing` has an entry per row, null if it has no mask."""
    files = [ImageFiles(source) for source in sources]
    listed = json.loads(listing.read_text())
    lesion = np.zeros((views, len(listed), side * side), bool)
    for row, entry in enumerate(listed):
        if entry is not None:
            mask = decode(files[entry["source"]], entry["file"], entry["checksum"])
            mask = turned(mask, entry["orientation"])
            for view in range(views):
                augmentation = Augmentation.draw(entry["image_checksum"], view)
                lesion[view, row] = to_lesion_patches(mask, side, augmentation)
    empty = sum(entry is not None for entry in listed) - lesion[0].any(-1).sum()
    if empty:
        log.warning("%d masks cover no patch by more than half", empty)
    np.save(out / "lesion.npy", lesion)
