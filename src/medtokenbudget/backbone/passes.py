"""A pass of a study's backbone over the images that a file of the manifest lists."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from medtokenbudget.backbone.checkpoint import Checkpoint
from medtokenbudget.backbone.classifiers import load_classifier
from medtokenbudget.backbone.loading import keep_blocks
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.manifest.batches import DECODERS, read_batches
from medtokenbudget.data.manifest.listings import read_listing
from medtokenbudget.folders import Folder
from medtokenbudget.runtime import Compute


def study_backbone(folder: Path) -> Any:
    """From its pinned copy, at the size that it was pinned for."""
    size = json.loads((folder / "shape.json").read_bytes())["image_size"]
    return load_classifier(Checkpoint.at(folder), size)


@dataclass
class Pass:
    listing: Path  # of names and checksums
    backbone: Folder
    compute: Compute = Compute()  # noqa: RUF009 (frozen)
    detail_size: int | None = None  # of the images, where it is not the backbone's
    blocks: int | None = None

    def __post_init__(self) -> None:
        self.compute.activate()
        self.images, self.listed = read_listing(self.listing)
        self.vit = keep_blocks(study_backbone(self.backbone), self.blocks)
        self.size: int = self.detail_size or self.vit.patch_embed.img_size[0]

    def batches(self, images: int, view: int = 0) -> Iterator[torch.Tensor]:
        """uint8 [images, size, size, 3]"""
        threads = self.compute.threads
        if self.compute.device == "cuda":  # the cores have nothing else to do
            threads = max(threads, min(DECODERS, len(os.sched_getaffinity(0))))
        files = ImageFiles(self.images)
        batches = read_batches(files, self.listed, self.size, images, view, threads)
        return map(torch.from_numpy, batches)
