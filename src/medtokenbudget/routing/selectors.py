"""Baselines and controls that learn nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.routing.method import Method, Reduction, Selector, at_every_budget


class NoPruning(Method):
    def reduce(
        self, features: Features, counts: Sequence[int], generator: torch.Generator
    ) -> Reduction:
        everything = torch.ones_like(features.norm, dtype=torch.bool)
        return Reduction(
            at_every_budget(features.tokens.mean(1), counts), at_every_budget(everything, counts)
        )


class ClassTokenProbe(Method):
    def reduce(
        self, features: Features, counts: Sequence[int], generator: torch.Generator
    ) -> Reduction:
        return Reduction(at_every_budget(features.class_token, counts))


class Random(Selector):
    draws = 4

    def score(self, features: Features, generator: torch.Generator) -> Tensor:
        return torch.rand(features.norm.shape, generator=generator).to(features.norm.device)


class BySignal(Selector):
    def __init__(self, width: int, signal: str) -> None:
        super().__init__(width)
        self.signal = signal

    def score(self, features: Features, generator: torch.Generator) -> Tensor:
        return getattr(features, self.signal)


class Centre(Selector):
    def score(self, features: Features, generator: torch.Generator) -> Tensor:
        offsets = torch.arange(features.side, device=features.norm.device) - (features.side - 1) / 2
        squared_distance = offsets[:, None] ** 2 + offsets**2
        return -squared_distance.flatten().expand_as(features.norm)


class Oracle(Centre):
    """Lesion patches first, each group from the centre outwards."""

    def score(self, features: Features, generator: torch.Generator) -> Tensor:
        assert features.lesion is not None
        return super().score(features, generator) + features.side**2 * features.lesion
