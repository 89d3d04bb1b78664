"""What training and prediction both start from: the features, and an untrained classifier."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from medtokenbudget.backbone.features import FeatureStore
from medtokenbudget.data.targets import Targets
from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.importing import resolve
from medtokenbudget.routing.classifier import Classifier, Head
from medtokenbudget.routing.method import Method
from medtokenbudget.runtime import Compute
from medtokenbudget.seeding import seed_for


@dataclass(frozen=True)
class Masks:
    folder: Path
    which: Literal["shown", "all"]


@dataclass(frozen=True)
class Setup:
    method: str  # module:Class
    options: dict[str, Any]
    seed: int
    shards: list[list[Path]]  # by view
    targets: Path
    masks: Masks | None
    compute: Compute

    def open(self) -> tuple[Classifier, FeatureStore, Targets]:
        self.compute.activate()
        targets = Targets.load(self.targets)
        masks = None
        if self.masks:
            usable = targets.mask_shown if self.masks.which == "shown" else targets.has_mask
            masks = np.load(self.masks.folder / "lesion.npy"), usable
        store = FeatureStore(self.shards, self.compute.device, masks)

        method_class = resolve(self.method)
        if not (isinstance(method_class, type) and issubclass(method_class, Method)):
            raise UserError(f"{self.method} must derive from Method, Selector or Learned.")
        with torch.random.fork_rng(devices=[]):  # layers draw their weights from the global state
            torch.manual_seed(seed_for("weights", self.seed))
            head = Head(store.width, targets.class_count)  # first: the same for every method
            model = Classifier(method_class(store.width, **self.options), head)
        return model.to(self.compute.device), store, targets
