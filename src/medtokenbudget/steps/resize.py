"""Decode and resize images."""

from pathlib import Path

import numpy as np

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.manifest.batches import read_batches
from medtokenbudget.data.manifest.listings import read_listing
from medtokenbudget.data.manifest.pixels import PIXELS

BATCH = 16


def run(out: Path, listing: Path, size: int) -> None:
    images, listed = read_listing(listing)
    batches = read_batches(ImageFiles(images), listed, size, BATCH, threads=1)
    np.save(out / PIXELS, np.concatenate([*batches]))
