"""Predict with each seed's fine-tuned model."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file

from medtokenbudget.backbone.extraction import batch_size
from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.encodings import classify
from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.folders import Folder
from medtokenbudget.methods.observation import build, count_gflops, observe_batches
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.runtime import Compute
from medtokenbudget.steps.fine_tune import HISTORY, MODEL


def run(
    out: Path,
    models: list[Folder],
    pixels: list[Folder],
    targets: Path,
    backbone: Folder,
    blocks: int | None,
    method: str,
    keep: float,
    options: dict[str, Any],
    tuning: Path | None,
    priors: list[str],
    compute: Compute,
    fold: int,
    run: Run,
) -> None:
    compute.activate()
    images, tested = Pixels(pixels), Targets.load(targets)
    by_seed: dict[str, list[Any]] = defaultdict(list)
    epochs = []
    for seed, model in zip(run.seeds, models, strict=True):
        vit, weights = study_backbone(backbone, blocks), load_file(model / MODEL)
        fast = build(vit, method, keep, options | tuned_in(tuning, priors), weights)
        by_seed["gflops"].append(np.float32(count_gflops(fast, images.size)))
        size = batch_size(vit, compute, per_thread=8)
        batches = map(torch.from_numpy, images.batches(tested.reported, size))
        observed, _ = observe_batches([fast], batches, compute)
        seen = {name: tensor[0].numpy() for name, tensor in observed.items()}
        seen["probabilities"] = tested.as_labelled(classify(seen.pop("pooled"), weights))
        for name, array in seen.items():
            by_seed[name].append(array)
        named = {"seed": seed, "fold": fold, "budget": keep}
        epochs += [named | epoch for epoch in json.loads((model / HISTORY).read_bytes())]
    run.write(out, [keep], {name: np.array([by_seed[name]]) for name in by_seed}, epochs)
