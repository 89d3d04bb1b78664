"""Fit one seed's linear classifier on one model's pooled features."""

from pathlib import Path

import torch
from safetensors.torch import save

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import read_encoded
from medtokenbudget.merging.probe import fit_probe
from medtokenbudget.routing.schedules import Optimiser
from medtokenbudget.runtime import Compute


def run(
    out: Path, shards: list[Path], targets: Path, optimiser: Optimiser, epochs: int, seed: int
) -> None:
    Compute().activate()  # too small to gain from threads or a GPU
    pooled = torch.from_numpy(read_encoded(shards, "pooled")).float()
    layer = fit_probe(pooled, Targets.load(targets), optimiser, epochs, seed)
    (out / "probe.safetensors").write_bytes(save(layer))
