"""A fine-tuned model, on resized images. R images, C classes, N patches."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.before.downscale import coarse_owners
from medtokenbudget.networks.base import Network
from medtokenbudget.networks.candidates import Candidate
from medtokenbudget.prediction import OfSeed, Request, read_history
from medtokenbudget.runtime import Compute, seeded

BATCH = 16


def predict(request: Request, side: int, compute: Compute, **design: Any) -> Iterator[OfSeed]:
    compute.activate()
    images, tested = Pixels(request.passes), Targets.load(request.targets)
    candidate = Candidate(request.backbone, tuning=request.tuning, **design)
    network = candidate.network(tested.class_count, images.size)
    cost = {"gflops": np.array([network.gflops()], np.float32)}
    for weights in request.models or []:
        network.load(load_file(weights))
        found = _apply(network, images, tested, side, compute)
        epochs = [{"budget": candidate.keep} | epoch for epoch in read_history(weights)]
        yield OfSeed({name: array[None] for name, array in found.items()} | cost, epochs)


@torch.no_grad()
@seeded("encoding")  # a user's method may draw at random
def _apply(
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
