"""Decode and resize some images."""

import json
from pathlib import Path

import numpy as np

from medtokenbudget.data.batches import read_batches
from medtokenbudget.data.files import ImageFiles, Paths
from medtokenbudget.data.pixels import PIXELS

BATCH = 16


def run(out: Path, images: Paths, listing: Path, size: int) -> None:
    listed = json.loads(listing.read_bytes())
    batches = read_batches(ImageFiles(images), listed, size, BATCH, threads=1)
    np.save(out / PIXELS, np.concatenate([*batches]))
