"""The loss and the validation scores of a classifier on cached features."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor

from medtokenbudget.backbone.features import FeatureStore
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.methods.budgets import token_count
from medtokenbudget.runtime import Compute, generator_for
from medtokenbudget.training.classifier import Classifier, reduce_rows
from medtokenbudget.training.loss import ClassLoss
from medtokenbudget.training.schedules import Schedule


@dataclass
class Objective:
    """For a learned method, which sees the tokens in every step."""

    model: Classifier
    store: FeatureStore
    targets: Targets
    schedule: Schedule
    compute: Compute
    seed: int

    def __post_init__(self) -> None:
        self._class_loss = ClassLoss(self.targets, self.schedule.class_weighting)

    def loss(self, examples: Tensor, budget: float, generator: Generator) -> Tensor:
        """`examples` [B] index the training rows."""
        count = token_count(budget, self.store.patches)
        pooled, auxiliary = self._pool(examples, count, generator)
        labels = torch.from_numpy(self.targets.labels[self.targets.train[examples.numpy()]])
        return self._class_loss(self.model.head(pooled, generator), labels) + auxiliary

    @torch.no_grad()
    def validate(self) -> tuple[float, float]:
        """Log-loss and accuracy on the validation rows."""
        self.model.eval()
        logits = self.model.head(self._validation_vectors(), Generator())
        labels = torch.from_numpy(self.targets.labels[self.targets.val])
        return self._class_loss.with_accuracy(logits, labels)

    def _pool(self, examples: Tensor, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        views = torch.randint(self.store.views, examples.shape, generator=generator)
        features = self.store.read(torch.from_numpy(self.targets.train)[examples], views)
        with self.compute.autocast():
            return self.model.method(features, count, generator)

    def _validation_vectors(self) -> Tensor:
        rows = torch.from_numpy(self.targets.val)
        counts = [token_count(self.schedule.validation_budget, self.store.patches)]
        generator = generator_for("validation", self.seed)
        batches = reduce_rows(self.model.method, self.store, rows, counts, self.compute, generator)
        return torch.cat([batch.pooled[:, 0] for batch in batches])


@dataclass
class PooledObjective(Objective):
    """For a method that learns nothing: tokens are pooled once, and only the head is trained.

    That is done on the CPU. The head's steps are tiny, and would only queue for a shared card.
    """

    scratch: Path

    def __post_init__(self) -> None:
        super().__post_init__()
        budgets = {budget for epoch in self.schedule.budgets for budget in epoch}
        self._counts = sorted({token_count(budget, self.store.patches) for budget in budgets})
        self._table = self._training_vectors()
        self._validation = super()._validation_vectors().cpu()
        self.model.head.cpu()

    def _pool(self, examples: Tensor, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        variants = torch.randint(len(self._table), examples.shape, generator=generator)
        pooled = self._table[variants, examples, self._counts.index(count)]
        return pooled.float(), torch.zeros(())

    def _validation_vectors(self) -> Tensor:
        return self._validation

    def _training_vectors(self) -> Tensor:
        """[views * draws, training rows, counts, D], mapped from a file: it can be gigabytes."""
        method, rows = self.model.method, torch.from_numpy(self.targets.train)
        generator = generator_for("pooling", self.seed)
        reduce = partial(reduce_rows, method, self.store, rows, self._counts, self.compute)
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            for view in [*range(self.store.views)] * method.draws:
                for batch in reduce(generator, view):
                    file.write(batch.pooled.half().cpu().numpy().tobytes())
            file.flush()
            table = torch.from_numpy(np.memmap(file, np.float16, mode="c"))
        return table.view(-1, len(self.targets.train), len(self._counts), self.store.width)
