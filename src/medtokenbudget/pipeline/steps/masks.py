"""Reduce every mask to the backbone's grid, in every view."""

import json
import logging
from pathlib import Path

import numpy as np

from medtokenbudget.data.images import read_lesions

log = logging.getLogger(__name__)


def run(out: Path, masks: list[Path], listing: Path, shape: Path, views: int) -> None:
    listed = json.loads(listing.read_bytes())
    lesion = read_lesions(masks, listed, json.loads(shape.read_bytes())["side"], views)
    if empty := sum(entry is not None for entry in listed) - lesion[0].any(-1).sum():
        log.warning("%d masks cover no patch by more than half", empty)
    np.save(out / "lesion.npy", lesion)
