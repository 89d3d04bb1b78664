"""Predict with each seed's fine-tuned model."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.folders import Folder
from medtokenbudget.methods.before.downscale import coarse_owners
from medtokenbudget.networks.candidates import HISTORY, MODEL, Candidate
from medtokenbudget.runtime import Compute, seeded

BATCH = 16


def run(
    out: Path,
    candidate: Candidate,
    models: list[Folder],
    pixels: list[Folder],
    targets: Path,
    side: int,
    compute: Compute,
    fold: int,
    run: Run,
) -> None:
    """Pictures are stored on the study's grid of `side` patches, as its masks are."""
    compute.activate()
    images, tested = Pixels(pixels), Targets.load(targets)
    network = candidate.network(tested.class_count, images.size)
    arrays: dict[str, list[Any]] = {"gflops": [np.float32(network.gflops())], "probabilities": []}
    epochs = []
    for seed, model in zip(run.seeds, models, strict=True):
        network.to(compute.device).load(load_file(model / MODEL))
        with torch.no_grad(), compute.autocast(), seeded("encoding"):
            batches = map(torch.from_numpy, images.batches(tested.reported, BATCH))
            logits, pictures, _ = zip(
                *(network(b.to(compute.device)) for b in batches), strict=True
            )
        probabilities = torch.cat(logits).softmax(1).cpu().numpy()
        arrays["probabilities"].append(tested.as_labelled(probabilities))
        if pictures[0] is not None:
            arrays.setdefault("owners", []).append(_on_grid(torch.cat(pictures).cpu(), side))
        named = {"seed": seed, "fold": fold, "budget": candidate.keep}
        epochs += [named | epoch for epoch in json.loads((model / HISTORY).read_bytes())]
    run.write(out, [candidate.keep], {name: np.array([arrays[name]]) for name in arrays}, epochs)


def _on_grid(pictures: torch.Tensor, side: int) -> Any:
    cells = math.isqrt(pictures.shape[1])
    return pictures[:, coarse_owners((side, side), (cells, cells), pictures.device)].short().numpy()
