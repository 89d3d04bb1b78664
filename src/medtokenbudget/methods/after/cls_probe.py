"""The class token alone: the usual probe."""

from collections.abc import Sequence

from torch import Generator

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Method, Reduction, at_every_budget


class ClassTokenProbe(Method):
    def reduce(self, features: Features, counts: Sequence[int], generator: Generator) -> Reduction:
        return Reduction(at_every_budget(features.class_token, counts))
