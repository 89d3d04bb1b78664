"""Teach a method's scorer the masks of training images."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from medtokenbudget.backbone.loading import normalise
from medtokenbudget.backbone.passes import Pass
from medtokenbudget.data.images import read_lesions
from medtokenbudget.data.manifest.listings import read_listing
from medtokenbudget.methods.observation import build


def run(
    out: Path,
    shown: Pass,
    outlines: Path,
    small_lesions: bool,
    method: str,
    options: dict[str, Any],
    keeps: list[float],
) -> None:
    """Each weight has an axis of `keeps` in front. It runs on one thread of the CPU."""
    vit = shown.vit.requires_grad_(False)
    reducers = [build(vit, method, keep, options).method.train() for keep in keeps]
    side = vit.patch_embed.grid_size[0] * reducers[0].mask_detail
    lesion = read_lesions(*read_listing(outlines), side, 1, small_lesions)[0]

    def batches(size: int) -> Iterator[torch.Tensor]:
        return (normalise(pixels, vit) for pixels in shown.batches(size))

    for reducer, keep in zip(reducers, keeps, strict=True):
        reducer.fit(vit, batches, torch.from_numpy(lesion).float(), keep)
    states = [reducer.state_dict() for reducer in reducers]
    stacked = {name: torch.stack([state[name] for state in states]) for name in states[0]}
    (out / "scorer.safetensors").write_bytes(save(stacked))
