"""Reduce the masks to patches."""

import json
import logging
from pathlib import Path

import numpy as np

from medtokenbudget.data.images import read_lesions
from medtokenbudget.data.manifest.listings import read_listing

log = logging.getLogger(__name__)


def run(out: Path, listing: Path, shape: Path, views: int, small_lesions: bool) -> None:
    """Writes them as `paper` marks them, and as `strict` does."""
    (masks, listed), side = read_listing(listing), json.loads(shape.read_bytes())["side"]
    lesion = read_lesions(masks, listed, side, views)
    np.save(out / "lesion.npy", lesion)
    if small_lesions:  # only the masks that mark nothing in some view are read again
        again = np.flatnonzero(~lesion.any(-1).all(0))
        lesion[:, again] = read_lesions(masks, [listed[row] for row in again], side, views, True)
    elif empty := sum(entry is not None for entry in listed) - lesion[0].any(-1).sum():
        log.warning("%d masks are empty, or too small to count without `small_lesions`.", empty)
    np.save(out / "strict.npy", lesion)
