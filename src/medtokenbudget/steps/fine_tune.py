"""Fine-tune a candidate."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from medtokenbudget.data.manifest.pixels import Pixels
from medtokenbudget.data.manifest.targets import Targets, lesion_file
from medtokenbudget.evaluation.encodings import read_variant
from medtokenbudget.folders import Folder
from medtokenbudget.networks.candidates import HISTORY, MODEL, Candidate
from medtokenbudget.runtime import Compute
from medtokenbudget.training.fine_tuning import FineTuner, Recipe


def run(
    out: Path,
    candidate: Candidate,
    pixels: list[Folder],
    targets: Path,
    lesions: Folder | None,
    scorer: Path | None,
    recipe: Recipe,
    compute: Compute,
) -> None:
    compute.activate()
    images, known = Pixels(pixels), Targets.load(targets)
    network = candidate.network(known.class_count, images.size)
    if scorer:
        learned = read_variant(scorer, 0)
        network.method.load_state_dict({name: torch.tensor(learned[name]) for name in learned})
    lesion = np.load(lesion_file(lesions, "strict"))[0] if lesions else None
    tuner = FineTuner(network, images, known, recipe, compute, lesion)
    tuner.fit(out / ".checkpoint")  # hidden files last only until the job ends
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.weights().items()}
    (out / MODEL).write_bytes(save(weights))
    (out / HISTORY).write_text(json.dumps([*map(asdict, tuner.history)]))
