"""Predict with each seed's model."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import validate_call

from medtokenbudget.evaluation.predictions import Run
from medtokenbudget.prediction import Request


def run(
    out: Path,
    request: Request,
    predictor: str,
    model: dict[str, Any],
    test_set: str,
    name: str,
    fold: int,
) -> None:
    """`predictor` is a module of `prediction`, and `model` its settings."""
    found = [*validate_call(import_module(predictor).predict)(request, **model)]
    arrays = {}
    for field, first in found[0].arrays.items():
        by_seed = [of_seed.arrays[field] for of_seed in found]
        agree = field != "probabilities" and all(np.array_equal(first, a) for a in by_seed)
        arrays[field] = np.stack([first] if agree else by_seed, axis=1)
    epochs = [
        {"seed": seed, "fold": fold} | epoch
        for seed, of_seed in zip(request.seeds, found, strict=True)
        for epoch in of_seed.epochs
    ]
    Run(test_set, name, request.seeds).write(out, request.budgets, arrays, epochs)
