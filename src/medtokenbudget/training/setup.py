"""What training and prediction both start from: the features, and an untrained classifier."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from medtokenbudget.backbone.features import FeatureStore
from medtokenbudget.data.targets import Targets
from medtokenbudget.methods.base import Method
from medtokenbudget.methods.loading import resolve
from medtokenbudget.runtime import Compute, seeded
from medtokenbudget.training.classifier import Classifier, Head


@dataclass(frozen=True)
class Setup:
    features: list[Path]  # every shard of the first view, then of the next
    targets: Path
    masks: Path | None
    views: int
    reads_masks: Literal["shown", "all"] | None
    method: str  # module:Class
    options: dict[str, Any]
    compute: Compute

    def open(self, seed: int) -> tuple[Classifier, FeatureStore, Targets]:
        self.compute.activate()
        targets, masks = Targets.load(self.targets), None
        if self.masks:
            usable = targets.mask_shown if self.reads_masks == "shown" else targets.has_mask
            masks = np.load(self.masks), usable
        shards = np.reshape(np.array(self.features), (self.views, -1)).tolist()
        store = FeatureStore(shards, self.compute.device, masks)
        method = resolve(self.method, Method)
        with seeded("weights", seed):
            head = Head(store.width, targets.class_count)  # first: the same for every method
            model = Classifier(method(store.width, **self.options), head)
        return model.to(self.compute.device), store, targets
