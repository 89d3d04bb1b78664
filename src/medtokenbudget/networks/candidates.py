"""A study's candidate, as its rules describe it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medtokenbudget.backbone.passes import study_backbone
from medtokenbudget.folders import Folder
from medtokenbudget.methods.priors import tuned_in
from medtokenbudget.networks.base import Design, Network
from medtokenbudget.networks.registry import build_network

MODEL, HISTORY = "model.safetensors", "history.json"


@dataclass(frozen=True)
class Candidate:
    backbone: Folder
    masks: bool
    method: str
    keep: float
    options: dict[str, Any]
    blocks: int | None
    tuning: Path | None  # where the values of its `priors` were chosen
    priors: list[str]

    def network(self, classes: int, image_size: int) -> Network:
        """With the backbone's pretrained weights."""
        options = self.options | tuned_in(self.tuning, self.priors)
        shape = self.masks, self.method, self.keep, options, self.blocks
        return build_network(study_backbone(self.backbone), Design(classes, image_size, *shape))
