"""Bipartite token merging applied to the backbone's output, as the paper's ToMe baseline does."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Method, Reduction
from medtokenbudget.methods.portable import add_rows_, descending_order


class TomePost(Method):
    def reduce(self, features: Features, counts: Sequence[int], generator: Generator) -> Reduction:
        # Every round but a budget's last merges all of set A, so budgets share those rounds.
        pooled = {}
        matching = Matching(features.tokens, torch.ones_like(features.tokens[..., :1]))
        for count in sorted(set(counts), reverse=True):
            while count < matching.length // 2:
                matching = Matching(*matching.merge((matching.length + 1) // 2))
            pooled[count] = matching.merge(matching.length - count)[0].mean(1)
        return Reduction(torch.stack([pooled[count] for count in counts], dim=1))


class Matching:
    """Each even token (set A) paired with its most similar odd token (set B), best pairs first."""

    def __init__(self, tokens: Tensor, sizes: Tensor) -> None:
        """`tokens` is [B, n, D] and `sizes` [B, n, 1]."""
        self.length = tokens.shape[1]
        with torch.autocast(tokens.device.type, enabled=False):  # bf16 would tie the cosines
            unit = F.normalize(tokens, dim=-1)
            similarity, partner = (unit[:, ::2] @ unit[:, 1::2].mT).max(-1)
        self._order = descending_order(similarity)
        self._partner = partner.gather(1, self._order)
        self._images = torch.arange(len(tokens), device=tokens.device)[:, None]
        sums = torch.cat([tokens * sizes, sizes], dim=-1)
        self._a, self._b = sums[:, ::2], sums[:, 1::2].contiguous()

    def merge(self, pairs: int) -> tuple[Tensor, Tensor]:
        """Tokens and sizes after the best `pairs` merges: set B, then what is left of A."""
        sources = self._a[self._images, self._order[:, :pairs]].flatten(0, 1)
        length = self._b.shape[1]
        targets = (self._partner[:, :pairs] + self._images * length).flatten()
        merged = add_rows_(self._b.flatten(0, 1).clone(), targets, sources, length).view_as(self._b)
        survivors = self._a[self._images, self._order[:, pairs:].sort().values]
        sums = torch.cat([merged, survivors], dim=1)
        return sums[..., :-1] / sums[..., -1:], sums[..., -1:]
