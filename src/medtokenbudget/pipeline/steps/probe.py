"""Fit one seed's linear classifier on a method's pooled features, for each `keep`."""

from pathlib import Path

import torch
from safetensors.torch import save

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import read_encoded
from medtokenbudget.runtime import Compute
from medtokenbudget.training.adamw import Optimiser
from medtokenbudget.training.probe import fit_probe


def run(
    out: Path,
    encoded: list[Path],
    targets: Path,
    keeps: list[float],
    optimiser: Optimiser,
    epochs: int,
    seed: int,
) -> None:
    Compute().activate()  # too small to gain from threads or a GPU
    layers = []
    for index in range(len(keeps)):
        pooled = torch.from_numpy(read_encoded(encoded, "pooled", index)).float()
        layers.append(fit_probe(pooled, Targets.load(targets), optimiser, epochs, seed))
    stacked = {name: torch.stack([layer[name] for layer in layers]) for name in layers[0]}
    (out / "probe.safetensors").write_bytes(save(stacked))
