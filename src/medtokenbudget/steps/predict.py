"""Apply each seed's model of one method to the reported images, at several budgets."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from medtokenbudget.evaluation.predictions import Array, Run
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.runtime import generator_for
from medtokenbudget.training.classifier import Setup, reduce_rows


def run(
    out: Path, setup: Setup, models: list[Path] | None, budgets: list[float], fold: int, run: Run
) -> None:
    """Without `models`, only what is kept is found."""
    weights = dict(zip(run.seeds, models or [], strict=False))
    found = [predict(setup, seed, weights.get(seed), budgets) for seed in run.seeds]
    arrays = {name: np.stack([own[name] for own in found], axis=1) for name in found[0]}
    epochs = [
        {"seed": seed, "fold": fold} | epoch
        for seed, model in weights.items()
        for epoch in json.loads(model.with_name("history.json").read_bytes())
    ]
    run.write(out, budgets, arrays, epochs)


@torch.no_grad()
def predict(
    setup: Setup, seed: int, weights: Path | None, budgets: list[float]
) -> dict[str, Array]:
    """The fields of a `Prediction` that the method has, each [budgets or 1, images, ...]."""
    model, store, targets = setup.open(seed)
    if weights:
        model.load_state_dict(load_file(weights))
    model.eval()
    rows, generator = torch.from_numpy(targets.reported), generator_for("prediction", seed)
    counts = [token_count(budget, store.patches) for budget in budgets]
    parts = defaultdict(list)
    for batch in reduce_rows(model.method, store, rows, counts, setup.compute, generator):
        if weights:
            parts["probabilities"].append(model.head(batch.pooled.float(), generator).softmax(-1))
        if batch.kept is not None:
            parts["kept"].append(batch.kept.bool())
        if batch.scores is not None:
            parts["scores"].append(batch.scores.half()[:, None])
    found = {field: torch.cat(part).transpose(0, 1).cpu().numpy() for field, part in parts.items()}
    if weights:
        found["probabilities"] = targets.as_labelled(found["probabilities"])
    return found
