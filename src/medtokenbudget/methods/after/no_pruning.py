"""The mean of every token, whatever the budget."""

from collections.abc import Sequence

import torch
from torch import Generator

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Method, Reduction, at_every_budget


class NoPruning(Method):
    def reduce(self, features: Features, counts: Sequence[int], generator: Generator) -> Reduction:
        everything = torch.ones_like(features.norm, dtype=torch.bool)
        pooled = features.tokens.mean(1)
        return Reduction(at_every_budget(pooled, counts), at_every_budget(everything, counts))
