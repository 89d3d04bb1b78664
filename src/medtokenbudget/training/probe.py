"""The linear classifier of the methods before and inside the backbone."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.data.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.runtime import generator_for
from medtokenbudget.training.adamw import AdamW, Optimiser


def fit_probe(
    pooled: Tensor, targets: Targets, settings: Optimiser, epochs: int, seed: int
) -> dict[str, Tensor]:
    """`weight` [C, F] and `bias` [C] for features [rows, F], from the epoch of least log-loss."""
    train, val, labels = map(torch.from_numpy, (targets.train, targets.val, targets.labels))
    sd, mean = torch.std_mean(pooled[train], dim=0, correction=0)
    sd = sd.clamp_min(1e-6)
    standard = (pooled - mean).div_(sd)
    weight = torch.zeros(targets.class_count, pooled.shape[1], requires_grad=True)
    # Starting from the classes' shares saves the many steps that a bias would need to get there.
    bias = labels[train].bincount(minlength=len(weight)).add(1).log().requires_grad_()
    optimiser = AdamW([weight, bias], settings)

    def loss(rows: Tensor) -> Tensor:
        return F.cross_entropy(F.linear(standard[rows], weight, bias), labels[rows])

    least, best = math.inf, {}
    for epoch in range(epochs):
        order = torch.randperm(len(train), generator=generator_for("order", seed, epoch))
        for rows in train[order].split(settings.batch_size):
            optimiser.step(loss(rows), half_cosine(epoch / epochs))
        with torch.no_grad():
            if not math.isfinite(held_out := loss(val).item()):
                raise UserError(
                    f"The classifier's loss is not finite in epoch {epoch + 1}. "
                    f"Try a train.lr below {settings.lr:g}."
                )
            if held_out < least:
                least, best = held_out, {"weight": weight / sd, "bias": bias - weight @ (mean / sd)}
    return best
