"""Teach a method's scorer the masks of training images."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from medtokenbudget.backbone.loading import load_backbone
from medtokenbudget.backbone.pixels import normalise
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import read_batches, read_lesions
from medtokenbudget.methods.accelerated import build
from medtokenbudget.runtime import Compute


def run(
    out: Path,
    images: Path,
    listing: Path,
    masks: list[Path],
    mask_listing: Path,
    backbone: Path,
    image_size: int,
    method: str,
    options: dict[str, Any],
) -> None:
    Compute().activate()  # too small to gain from threads or a GPU
    vit = load_backbone(backbone, image_size).requires_grad_(False)
    lesion = read_lesions(
        masks, json.loads(mask_listing.read_bytes()), vit.patch_embed.grid_size[0]
    )
    batches = read_batches(ImageFiles(images), json.loads(listing.read_bytes()), image_size, 1)
    normalised = (normalise(torch.from_numpy(pixels), vit) for pixels in batches)
    reducer = build(vit, method, 1.0, options).method.train()
    reducer.fit(vit, normalised, torch.from_numpy(lesion[0]).float())
    (out / "scorer.safetensors").write_bytes(save(reducer.state_dict()))
