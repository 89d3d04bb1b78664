"""Applying a fine-tuned model to a study's images. R images, C classes, N patches."""

import math
from typing import Any

import torch
from numpy.typing import NDArray

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.before.downscale import coarse_owners
from medtokenbudget.networks.base import Network
from medtokenbudget.runtime import Compute, seeded

BATCH = 16


@torch.no_grad()
@seeded("encoding")  # a user's method may draw at random
def predict(
    network: Network, images: Pixels, tested: Targets, side: int, compute: Compute
) -> dict[str, NDArray[Any]]:
    """`probabilities` [R, C], and any picture as `owners` [R, N] on a grid of that `side`."""
    network.to(compute.device)
    with compute.autocast():
        batches = map(torch.from_numpy, images.batches(tested.reported, BATCH))
        logits, pictures, _ = zip(*(network(b.to(compute.device)) for b in batches), strict=True)
    found = {"probabilities": tested.as_labelled(torch.cat(logits).softmax(1).cpu().numpy())}
    if pictures[0] is not None:
        owners, cells = torch.cat(pictures).cpu().short(), math.isqrt(pictures[0].shape[1])
        found["owners"] = owners[:, coarse_owners((side,) * 2, (cells,) * 2, owners.device)].numpy()
    return found
