"""Learned pooling without masks or a budget: is LATS's gain just that it learns to weigh tokens?"""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Learned, Reduction, at_every_budget, weighted_mean


class AttentionPool(Learned):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.query = nn.Parameter(torch.zeros(width))  # starts as the plain mean

    def pool(self, tokens: Tensor) -> Tensor:
        """[B, N, D] to [B, D]"""
        weights = (tokens @ self.query).float().softmax(-1)
        return weighted_mean(tokens, weights[:, None])[:, 0]

    def forward(
        self, features: Features, count: int, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        return self.pool(features.tokens), features.tokens.new_zeros(())

    def reduce(self, features: Features, counts: Sequence[int], generator: Generator) -> Reduction:
        return Reduction(at_every_budget(self.pool(features.tokens), counts))
