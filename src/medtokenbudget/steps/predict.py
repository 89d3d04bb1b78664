"""Predict with each seed's head."""

import json
from pathlib import Path

import numpy as np

from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.training.classifier import Setup, predict


def run(
    out: Path, setup: Setup, models: list[Path] | None, budgets: list[float], fold: int, run: Run
) -> None:
    """Without `models`, only what is kept is found."""
    weights = dict(zip(run.seeds, models or [], strict=False))
    found = [predict(setup, seed, weights.get(seed), budgets) for seed in run.seeds]
    arrays = {name: np.stack([of_seed[name] for of_seed in found], axis=1) for name in found[0]}
    epochs = [
        {"seed": seed, "fold": fold} | epoch
        for seed, model in weights.items()
        for epoch in json.loads(model.with_name("history.json").read_bytes())
    ]
    run.write(out, budgets, arrays, epochs)
