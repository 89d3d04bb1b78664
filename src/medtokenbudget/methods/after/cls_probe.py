"""The class token alone: the usual probe."""

from collections.abc import Sequence

import torch

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Method, Reduction, at_every_budget


class ClassTokenProbe(Method):
    def reduce(
        self, features: Features, counts: Sequence[int], generator: torch.Generator
    ) -> Reduction:
        return Reduction(at_every_budget(features.class_token, counts))
