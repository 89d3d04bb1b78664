"""Learning from the labels which tokens to pool. B images, n patches, D channels, C classes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.training.adamw import AdamW
from medtokenbudget.training.epochs import Epoch, batches_of
from medtokenbudget.training.loss import ClassLoss
from medtokenbudget.training.probe import Recipe, fit_probe

STEPS, BATCH_SIZE, RATE = 200, 32, 1e-3
SAMPLE = 256  # training images, from which the channels' scales are taken


def fit_best_pooling(
    looks: Sequence[Sequence[NDArray[np.float16]]],
    read_pooled: Callable[[NDArray[np.float32] | None], NDArray[np.float16]],
    targets: Targets,
    recipe: Recipe,
) -> tuple[dict[str, Tensor], list[Epoch]]:
    """A classifier. Where shards have `looks`, validation chooses mean or learned pooling."""
    poolings: list[dict[str, Tensor]] = [{}]
    if looks[0]:
        queries = fit_queries(looks, targets, recipe)
        poolings = [{"queries": torch.zeros_like(queries)}, {"queries": queries}]
    fitted = []
    for pooling in poolings:
        pooled = read_pooled(pooling["queries"].numpy() if pooling else None)
        layer, history = fit_probe(torch.from_numpy(pooled).float(), targets, recipe)
        fitted.append((layer | pooling, history))
    return min(fitted, key=lambda pair: min(epoch.val_loss or 0.0 for epoch in pair[1]))


def fit_queries(
    shards: Sequence[Sequence[NDArray[np.float16]]], targets: Targets, recipe: Recipe
) -> Tensor:
    """[looks, D], from each shard's looks [images, 1 + n, D]. Their own classifier is discarded."""
    train, labels = torch.from_numpy(targets.train), torch.from_numpy(targets.labels)

    def read(rows: Tensor) -> list[Tensor]:
        places = [divmod(row, len(shards[0][0])) for row in rows.tolist()]
        by_image = [[look[index] for look in shards[shard]] for shard, index in places]
        return [torch.from_numpy(np.stack(own)).float() for own in zip(*by_image, strict=True)]

    sample = read(train[batches_of(len(train), SAMPLE, 0, recipe.seed, 0)[0]])
    scales = [_scales(tokens) for tokens in sample]
    queries = torch.zeros(len(sample), sample[0].shape[-1], requires_grad=True)
    weight = torch.zeros(targets.class_count, 2 * queries.numel(), requires_grad=True)
    bias = labels[train].bincount(minlength=len(weight)).add(1).log().requires_grad_()
    optimiser = AdamW([queries, weight, bias], replace(recipe.optimiser, lr=RATE))
    class_loss = ClassLoss(targets, recipe.class_weighting)
    batches = batches_of(len(train), BATCH_SIZE, STEPS, recipe.seed, 0)
    for step, batch in enumerate(batches):
        pooled = []
        for tokens, (sd, mean), query in zip(read(train[batch]), scales, queries, strict=True):
            standard = (tokens - mean) / sd
            weights = (standard[:, 1:] @ query).softmax(1)
            pooled += [standard[:, 0], (weights[:, None] @ standard[:, 1:])[:, 0]]
        loss = class_loss(F.linear(torch.cat(pooled, dim=1), weight, bias), labels[train[batch]])
        optimiser.step(loss, half_cosine(step / len(batches)))
    return queries.detach() / torch.stack([sd[1] for sd, _ in scales])


def _scales(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The sd and mean [1 + n, D] of [B, 1 + n, D], taken over all the patches together."""
    parts = (torch.std_mean(own, (0, 1), correction=0) for own in (tokens[:, :1], tokens[:, 1:]))
    of_token = torch.arange(tokens.shape[1]).clamp_max(1)
    sd, mean = (torch.stack(both)[of_token] for both in zip(*parts, strict=True))
    return sd.clamp_min(1e-6), mean
