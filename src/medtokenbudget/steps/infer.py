"""Apply every seed's fine-tuned model to the test images."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file

from medtokenbudget.backbone.extraction import batch_size
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.data.pixels import Pixels
from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import classify
from medtokenbudget.evaluation.predictions import Array, Run
from medtokenbudget.folders import Folder
from medtokenbudget.methods.observation import STORED_AS, build, count_gflops, observe
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.progress import track
from medtokenbudget.runtime import Compute, seeded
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
    by_seed, epochs = defaultdict(list), []
    for seed, model in zip(run.seeds, models, strict=True):
        vit, weights = study_backbone(backbone, blocks), load_file(model / MODEL)
        fast = build(vit, method, keep, options | tuned_in(tuning, priors), weights)
        by_seed["gflops"].append(np.float32(count_gflops(fast, images.size)))
        seen = _observed(fast.to(compute.device, compute.dtype), images, tested.reported, compute)
        seen["probabilities"] = tested.as_labelled(classify(seen.pop("pooled"), weights))
        for name, array in seen.items():
            by_seed[name].append(array)
        named = {"seed": seed, "fold": fold, "budget": keep}
        epochs += [named | epoch for epoch in json.loads((model / HISTORY).read_bytes())]
    run.write(out, [keep], {name: np.array([own]) for name, own in by_seed.items()}, epochs)


@seeded("encoding")  # a user's method may draw at random
def _observed(fast: Any, images: Pixels, rows: Array, compute: Compute) -> dict[str, Any]:
    """The fields of an `Observation`, each [rows, ...], as `encode` stores them."""
    parts = defaultdict(list)
    size = batch_size(fast.model, compute, per_thread=8)
    for batch in track(np.split(rows, range(size, len(rows), size)), "batches"):
        pixels = torch.from_numpy(images.read(batch)).to(compute.device)
        seen = vars(observe(fast, normalise(pixels, fast.model).to(compute.dtype)))
        for name in (name for name in STORED_AS if seen[name] is not None):
            parts[name].append(seen[name].to("cpu", STORED_AS[name]))
    return {name: torch.cat(part).numpy() for name, part in parts.items()}
