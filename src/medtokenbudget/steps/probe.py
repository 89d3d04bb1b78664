"""Fit a linear classifier for each keep."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.evaluation.encodings import read_looks, read_pooled
from medtokenbudget.folders import Folder
from medtokenbudget.runtime import Compute
from medtokenbudget.training.pooling import fit_best_pooling
from medtokenbudget.training.probe import Recipe


def run(
    out: Path, encoded: list[Folder], targets: Path, keeps: list[float], recipe: Recipe
) -> None:
    Compute().activate()  # too small to gain from threads or a GPU
    layers, histories = [], []
    for index in range(len(keeps)):
        looks = [read_looks(shard, index) for shard in encoded]
        pooled = partial(read_pooled, encoded, index)
        layer, history = fit_best_pooling(looks, pooled, Targets.load(targets), recipe)
        layers.append(layer)
        histories.append([*map(asdict, history)])
    stacked = {name: torch.stack([layer[name] for layer in layers]) for name in layers[0]}
    (out / "probe.safetensors").write_bytes(save(stacked))
    (out / "histories.json").write_text(json.dumps(histories))
