"""Predict with each seed's fine-tuned model."""

import json
from pathlib import Path

import numpy as np
from safetensors.torch import load_file

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.folders import Folder
from medtokenbudget.networks.candidates import HISTORY, MODEL, Candidate
from medtokenbudget.networks.inference import predict
from medtokenbudget.runtime import Compute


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
    compute.activate()
    images, tested = Pixels(pixels), Targets.load(targets)
    network = candidate.network(tested.class_count, images.size)
    arrays, found, epochs = {"gflops": np.array([[network.gflops()]], np.float32)}, [], []
    for seed, model in zip(run.seeds, models, strict=True):
        network.load(load_file(model / MODEL))
        found.append(predict(network, images, tested, side, compute))
        named = {"seed": seed, "fold": fold, "budget": candidate.keep}
        epochs += [named | epoch for epoch in json.loads((model / HISTORY).read_bytes())]
    arrays |= {name: np.array([[of_seed[name] for of_seed in found]]) for name in found[0]}
    run.write(out, [candidate.keep], arrays, epochs)
