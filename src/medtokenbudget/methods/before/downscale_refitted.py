"""The control of `lats_glance` that needs no masks: the labels teach it what to pool."""

import torch
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.methods.before.looks import Looker


class RefittedDownscale(Looker):
    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__(vit)
        self.queries = nn.Buffer(torch.zeros(self.count, vit.embed_dim))  # zero gives the mean

    def score(self, patches: Tensor, number: int) -> Tensor:
        return (patches * self.queries[number].float()).sum(-1)
