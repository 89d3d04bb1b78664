"""REDI's ranking (Im, Diem and Mandl, arXiv:2606.31676), as its abstract describes it.

B images, N patches, D channels, C classes, V visual words.
"""

from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.base import Borrowing

WORDS = 256
CLUSTERED = 20_000  # tokens, drawn evenly from the training images


class Redi(Borrowing):
    """A patch's word's TF-IDF for the image's class, times the attention that it receives."""

    def __init__(self, width: int, true_class: bool = False) -> None:
        super().__init__(width)
        self.true_class = true_class
        self.words = torch.nn.Buffer(torch.zeros(WORDS, width))

    def prepare(self, classes: int) -> None:
        self.tf_idf = torch.nn.Buffer(torch.zeros(classes, WORDS))

    def score(self, features: Features, generator: Generator) -> Tensor:
        with torch.autocast(features.tokens.device.type, enabled=False):
            label = features.label
            if not self.true_class:
                label = self.head(features.tokens.mean(1), generator).argmax(-1)
            relevance = self.tf_idf[label].gather(1, self.spell(features.tokens))
        assert features.received is not None
        return min_max(relevance) * min_max(features.received)

    def spell(self, tokens: Tensor) -> Tensor:
        """Each patch's nearest word: [B, N, D] to [B, N]."""
        nearness = F.normalize(tokens, dim=-1) @ self.words.T - self.words.square().sum(1) / 2
        return nearness.argmax(-1)

    def fit(
        self, batches: Callable[[], Iterable[Features]], labels: Tensor, generator: Generator
    ) -> None:
        self.words.copy_(_cluster(batches(), -(-CLUSTERED // len(labels)), generator))
        spelled = torch.cat([self.spell(batch.tokens).cpu() for batch in batches()])
        counts = torch.zeros(len(labels), WORDS).scatter_add(1, spelled, torch.ones(spelled.shape))
        rarity = ((1 + len(labels)) / (1 + (counts > 0).sum(0))).log()
        by_class = torch.zeros(len(self.tf_idf), WORDS).index_add(0, labels, counts)
        self.tf_idf.copy_(F.normalize(by_class, p=1, dim=1) * rarity)


def min_max(values: Tensor) -> Tensor:
    """[B, N], each image's from 0 to 1."""
    above = values - values.amin(1, keepdim=True)
    return above / above.amax(1, keepdim=True).clamp_min(1e-12)


def _cluster(batches: Iterable[Features], per_image: int, generator: Generator) -> Tensor:
    """[V, D]: k-means of tokens at unit length."""
    from sklearn.cluster import KMeans  # slow to import, and prediction does without it
    from threadpoolctl import threadpool_limits

    drawn = [
        tokens[torch.randperm(len(tokens), generator=generator)[:per_image]].cpu()
        for batch in batches
        for tokens in batch.tokens
    ]
    points = F.normalize(torch.cat(drawn), dim=-1)
    seed = torch.randint(2**31, (), generator=generator)
    with threadpool_limits(1):  # its sums depend on the number of threads
        found = KMeans(min(WORDS, len(points)), max_iter=30, random_state=int(seed)).fit(points)
    return torch.from_numpy(found.cluster_centers_)[torch.arange(WORDS) % found.n_clusters]
