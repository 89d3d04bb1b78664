"""The linear classifier of the methods before and inside the backbone."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.training.adamw import AdamW, Optimiser
from medtokenbudget.training.epochs import Epoch, batches_of
from medtokenbudget.training.loss import ClassLoss


@dataclass(frozen=True)
class Recipe:
    optimiser: Optimiser
    epochs: int
    seed: int
    min_steps: int = 0
    class_weighting: float = 0.0
    penalty: float = 0.0  # times half the squared weights, against the loss summed over images


def fit_probe(
    pooled: Tensor, targets: Targets, recipe: Recipe
) -> tuple[dict[str, Tensor], list[Epoch]]:
    """`weight` [C, F] and `bias` [C] for features [rows, F], from the epoch of least log-loss."""
    train, val, labels = map(torch.from_numpy, (targets.train, targets.val, targets.labels))
    sd, mean = torch.std_mean(pooled[train], dim=0, correction=0)
    sd = sd.clamp_min(1e-6)
    standard = (pooled - mean).div_(sd)
    weight = torch.zeros(targets.class_count, pooled.shape[1], requires_grad=True)
    # Starting from the classes' shares saves the many steps that a bias would need to get there.
    bias = labels[train].bincount(minlength=len(weight)).add(1).log().requires_grad_()
    settings, class_loss = recipe.optimiser, ClassLoss(targets, recipe.class_weighting)
    optimiser, min_steps = AdamW([weight, bias], settings), recipe.min_steps / recipe.epochs

    def logits(rows: Tensor) -> Tensor:
        return F.linear(standard[rows], weight, bias)

    least, best, history = math.inf, {}, []
    for epoch in range(recipe.epochs):
        losses = []
        for batch in batches_of(len(train), settings.batch_size, min_steps, recipe.seed, epoch):
            loss = class_loss(logits(train[batch]), labels[train[batch]])
            shrinking = recipe.penalty / len(train) * weight.square().sum() / 2
            optimiser.step(loss + shrinking, half_cosine(epoch / recipe.epochs))
            losses.append(loss.item())
        with torch.no_grad():
            held_out, accuracy = class_loss.with_accuracy(logits(val), labels[val])
            if not math.isfinite(held_out):
                raise UserError(
                    f"The classifier's loss is not finite in epoch {epoch + 1}. "
                    f"Try a train.lr below {settings.lr:g}."
                )
            if chosen := held_out < least:
                least, best = held_out, {"weight": weight / sd, "bias": bias - weight @ (mean / sd)}
        mean_loss = math.fsum(losses) / len(losses)
        history.append(Epoch(epoch, len(losses), mean_loss, held_out, accuracy, chosen))
    return best, history
