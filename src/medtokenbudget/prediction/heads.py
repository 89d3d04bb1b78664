"""A method after the backbone and its head, on cached features."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from medtokenbudget.methods.budgets import token_count
from medtokenbudget.prediction import OfSeed, Request, read_history
from medtokenbudget.runtime import Compute, generator_for
from medtokenbudget.training.classifier import Setup, reduce_rows


def predict(request: Request, compute: Compute, **method: Any) -> Iterator[OfSeed]:
    setup = Setup(request.passes, request.targets, request.masks, compute=compute, **method)
    for seed, weights in request.by_seed().items():
        yield OfSeed(apply_head(setup, seed, weights, request.budgets), read_history(weights))


@torch.no_grad()
def apply_head(
    setup: Setup, seed: int, weights: Path | None, budgets: list[float]
) -> dict[str, NDArray[Any]]:
    """Without `weights`, only what is kept is found."""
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
