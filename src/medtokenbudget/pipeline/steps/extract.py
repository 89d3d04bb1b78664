"""Run the backbone over one view of one shard of images."""

import json
from collections.abc import Iterator
from pathlib import Path

import torch

from medtokenbudget.backbone.extraction import Extractor
from medtokenbudget.backbone.features import Features, write_shard
from medtokenbudget.backbone.loading import load_backbone
from medtokenbudget.backbone.signals import Neighbours
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import read_batches
from medtokenbudget.runtime import Compute


def run(
    out: Path,
    images: Path,
    listing: Path,
    backbone: Path,
    image_size: int,
    view: int,
    neighbours: Neighbours,
    compute: Compute,
) -> None:
    """`listing` holds the name and checksum of each of the shard's images."""
    compute.activate()
    extractor = Extractor(load_backbone(backbone, image_size), compute, neighbours)
    listed = json.loads(listing.read_text())
    write_shard(out, extract(extractor, ImageFiles(images), listed, image_size, view), len(listed))


def extract(
    extractor: Extractor, files: ImageFiles, listed: list[tuple[str, str]], size: int, view: int
) -> Iterator[Features]:
    batches = read_batches(files, listed, size, extractor.batch_size, view)
    return (extractor(torch.from_numpy(pixels)) for pixels in batches)
