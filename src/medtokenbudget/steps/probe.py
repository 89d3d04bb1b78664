"""Fit one seed's linear classifier on a method's pooled features, for each `keep`."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import save

from medtokenbudget.data.targets import Targets
from medtokenbudget.evaluation.encodings import read_looks, read_pooled
from medtokenbudget.folders import Folder
from medtokenbudget.runtime import Compute
from medtokenbudget.training.epochs import Epoch
from medtokenbudget.training.pooling import fit_queries
from medtokenbudget.training.probe import Recipe, fit_probe


def run(
    out: Path, encoded: list[Folder], targets: Path, keeps: list[float], recipe: Recipe
) -> None:
    Compute().activate()  # too small to gain from threads or a GPU
    layers, histories = [], []
    for index in range(len(keeps)):
        layer, history = _fit(encoded, index, Targets.load(targets), recipe)
        layers.append(layer)
        histories.append([*map(asdict, history)])
    stacked = {name: torch.stack([layer[name] for layer in layers]) for name in layers[0]}
    (out / "probe.safetensors").write_bytes(save(stacked))
    (out / "histories.json").write_text(json.dumps(histories))


def _fit(
    encoded: list[Path], variant: int, targets: Targets, recipe: Recipe
) -> tuple[dict[str, torch.Tensor], list[Epoch]]:
    """Where tokens were stored, validation images choose between mean and learned pooling."""
    poolings: list[dict[str, torch.Tensor]] = [{}]
    if (looks := [read_looks(shard, variant) for shard in encoded])[0]:
        queries = fit_queries(looks, targets, recipe)
        poolings = [{"queries": torch.zeros_like(queries)}, {"queries": queries}]
    fitted = []
    for pooling in poolings:
        pooled = read_pooled(encoded, variant, pooling["queries"].numpy() if pooling else None)
        layer, history = fit_probe(torch.from_numpy(pooled).float(), targets, recipe)
        fitted.append((layer | pooling, history))
    return min(fitted, key=lambda own: min(epoch.val_loss or 0.0 for epoch in own[1]))
