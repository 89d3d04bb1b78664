"""Teach a method's scorer the masks of training images."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from medtokenbudget.backbone.loading import normalise
from medtokenbudget.backbone.passes import Pass
from medtokenbudget.data.images import read_lesions
from medtokenbudget.methods.accelerated import build


def run(
    out: Path, shown: Pass, masks: list[Path], outlines: Path, method: str, options: dict[str, Any]
) -> None:
    """On one thread of the CPU: it is too small to gain from more."""
    vit = shown.vit.requires_grad_(False)
    lesion = read_lesions(masks, json.loads(outlines.read_bytes()), vit.patch_embed.grid_size[0])
    images = (normalise(pixels, vit) for pixels in shown.batches(1))
    reducer = build(vit, method, 1.0, options).method.train()
    reducer.fit(vit, images, torch.from_numpy(lesion[0]).float())
    (out / "scorer.safetensors").write_bytes(save(reducer.state_dict()))
