"""The mean of every token, whatever the budget."""

from collections.abc import Sequence

import torch

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Method, Reduction, at_every_budget


class NoPruning(Method):
    def reduce(
        self, features: Features, counts: Sequence[int], generator: torch.Generator
    ) -> Reduction:
        everything = torch.ones_like(features.norm, dtype=torch.bool)
        return Reduction(
            at_every_budget(features.tokens.mean(1), counts), at_every_budget(everything, counts)
        )
