"""The patches nearest the centre."""

import torch
from torch import Generator, Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Selector


class Centre(Selector):
    def score(self, features: Features, generator: Generator) -> Tensor:
        offsets = torch.arange(features.side, device=features.norm.device) - (features.side - 1) / 2
        squared_distance = offsets[:, None] ** 2 + offsets**2
        return -squared_distance.flatten().expand_as(features.norm)
