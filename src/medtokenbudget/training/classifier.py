"""A method and the head that classifies its pooled tokens: building and applying them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Generator, Tensor, nn

from medtokenbudget.backbone.features import FeatureStore
from medtokenbudget.data.manifest.targets import Targets
from medtokenbudget.folders import Folder
from medtokenbudget.methods.base import Borrowing, Method, Reduction
from medtokenbudget.methods.dropout import dropout_mask
from medtokenbudget.methods.loading import resolve
from medtokenbudget.progress import track
from medtokenbudget.runtime import Compute, generator_for, seeded

INFERENCE_BATCH = 32  # fixed, because results depend on a batch's shape


class Head(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.hidden = nn.Sequential(nn.Linear(width, 256), nn.LayerNorm(256), nn.GELU())
        self.out = nn.Sequential(
            nn.Linear(256, 128), nn.LayerNorm(128), nn.GELU(), nn.Linear(128, classes)
        )

    def forward(self, pooled: Tensor, generator: Generator) -> Tensor:
        """[..., D] to logits [..., classes]."""
        hidden = self.hidden(pooled)
        if self.training:
            hidden = hidden * dropout_mask(hidden.shape, generator).to(hidden)
        return self.out(hidden)


class Classifier(nn.Module):
    def __init__(self, method: Method, head: Head) -> None:
        super().__init__()
        self.method, self.head = method, head
        if isinstance(method, Borrowing):
            method.head = head.forward  # not the module, whose weights would be stored twice
            method.prepare(head.classes)


@torch.no_grad()
def reduce_rows(
    method: Method,
    store: FeatureStore,
    rows: Tensor,
    counts: Sequence[int],
    compute: Compute,
    generator: Generator,
    view: int = 0,
) -> Iterator[Reduction]:
    """The method's result for `rows`, batch by batch, in evaluation mode."""
    method.eval()
    for batch in track(rows.split(INFERENCE_BATCH), "batches"):
        features = store.read(batch, torch.full_like(batch, view))
        with compute.autocast():
            reduction = method.reduce(features, counts, generator)
        yield reduction


@dataclass(frozen=True)
class Setup:
    """What training and prediction both start from."""

    features: list[Folder]  # every shard of the first view, then of the next
    targets: Path
    masks: Path | None
    views: int
    reads_masks: Literal["shown", "all"] | None
    method: str  # module:Class
    options: dict[str, Any]
    compute: Compute
    reads_labels: bool = False

    def open(self, seed: int) -> tuple[Classifier, FeatureStore, Targets]:
        self.compute.activate()
        targets, masks = Targets.load(self.targets), None
        if self.masks:
            usable = targets.mask_shown if self.reads_masks == "shown" else targets.has_mask
            masks = np.load(self.masks), usable
        shards = np.reshape(np.array(self.features), (self.views, -1)).tolist()
        labels = targets.labels if self.reads_labels else None
        store = FeatureStore(shards, self.compute.device, masks, labels)
        method = resolve(self.method, Method)
        with seeded("weights", seed):
            head = Head(store.width, targets.class_count)  # first: the same for every method
            model = Classifier(method(store.width, **self.options), head)
        return model.to(self.compute.device), store, targets


def borrow(
    model: Classifier, lent: dict[str, Tensor], store: FeatureStore, targets: Targets, seed: int
) -> None:
    """Take another method's head, and fit only the ranking."""
    assert isinstance(model.method, Borrowing)
    model.load_state_dict(model.state_dict() | lent)
    rows, labels = map(torch.from_numpy, (targets.train, targets.labels[targets.train]))
    batches = rows.split(INFERENCE_BATCH)
    model.method.fit(lambda: map(store.read, batches), labels, generator_for("ranking", seed))
