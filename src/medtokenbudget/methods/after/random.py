"""Patches drawn at random."""

import torch
from torch import Generator, Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Selector


class Random(Selector):
    draws = 4

    def score(self, features: Features, generator: Generator) -> Tensor:
        return torch.rand(features.norm.shape, generator=generator).to(features.norm.device)
