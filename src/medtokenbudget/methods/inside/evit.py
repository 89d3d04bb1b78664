"""EViT (Liang et al., 2022): Top-K, and one more token that sums what was dropped."""

from dataclasses import replace
from typing import Literal

import torch
import torch.nn.functional as F
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.methods.inside.topk import TopK
from medtokenbudget.methods.tokens import Tokens


class Evit(TopK):
    def __init__(self, vit: VisionTransformer, fuse: Literal[True] = True) -> None:
        """`fuse` stands in the cards of some exported models."""
        super().__init__(vit)

    def drop(self, tokens: Tokens, attention: Tensor, count: int) -> Tokens:
        positions = tokens.best_positions(attention[:, tokens.prefix :], count)
        kept = tokens.select(positions)
        weights = attention.scatter(1, positions, 0).to(tokens.features.dtype)
        features = torch.cat([kept.features, weights[:, None].bmm(tokens.features)], dim=1)
        return replace(kept, features=features, centres=F.pad(kept.centres, (0, 0, 0, 1)))
