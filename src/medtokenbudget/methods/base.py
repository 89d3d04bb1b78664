"""What a method implements: the hook of its stage. B images, N patches, D channels, S budgets.

`Before` and `Inside` run with the backbone. `Method` runs after it, on its cached output.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Generator, Tensor, nn

from medtokenbudget.backbone.features import Features
from medtokenbudget.errors import UserError
from medtokenbudget.methods.portable import descending_order
from medtokenbudget.methods.tokens import Attended, Tokens

if TYPE_CHECKING:  # importing timm would double the start of every job that trains a head
    from timm.models import VisionTransformer

Cut = Callable[[Tokens, Attended], Tokens]  # between a block's attention and its MLP
Batches = Callable[[int], Iterable[Tensor]]  # from B, a pass over normalised images [B, 3, H, W]


@dataclass(frozen=True)
class Observation:
    """What a study measures of a method before or inside the backbone."""

    pooled: Tensor  # [B, F]: what the study's classifier reads
    owners: Tensor  # [B, N]: the patch token, from 0, that each patch ends in; -1 if it is dropped
    attention: Tensor | None = None  # [B, N]: the class token's last, spread over the patches
    output: Tensor | None = None  # the model's own, where all its blocks ran
    looks: Sequence[Tensor] = ()  # each [B, 1 + n, D]: the class token and the tokens to be pooled


class Reducer(nn.Module):
    """By itself, it cuts nothing. `keep` is the share of patch tokens to be left at the end."""

    refit = False  # for a user's class: whether a study fits a classifier on its own features
    mask_detail = 1  # for `fit`: a mask's cells along one patch

    def __init__(self, vit: "VisionTransformer") -> None:
        super().__init__()

    def embed(self, vit: "VisionTransformer", images: Tensor, keep: float) -> Tokens:
        """The first block's input, from normalised images [B, 3, H, W]."""
        embedded = vit.norm_pre(vit.patch_drop(vit._pos_embed(vit.patch_embed(images))))
        return Tokens.from_grid(embedded, vit.patch_embed.dynamic_feat_size(images.shape[-2:]))

    def cuts(self, depth: int, patches: int, keep: float) -> dict[int, Cut]:
        """By block."""
        return {}

    def set_option(self, name: str, value: Any) -> None:
        """One of `accelerate`'s, after the method was made. None unsets it."""
        if value is not None:
            raise UserError(f"{type(self).__name__} takes keep, and no {name}.")

    def fit(self, vit: "VisionTransformer", batches: Batches, lesion: Tensor, keep: float) -> None:
        """If its spec has a scorer: learn masks [images, cells] from their images."""
        raise NotImplementedError


class Before(Reducer):
    """Overrides `embed`."""


class Inside(Reducer):
    """Overrides `cuts`."""


class Reader(Before):
    """Runs the backbone itself, as often and as deep as it likes. `accelerate` cannot take it."""

    def read(self, vit: "VisionTransformer", images: Tensor, keep: float) -> Observation:
        """From normalised images [B, 3, H, W] of any size."""
        raise NotImplementedError


@dataclass(frozen=True)
class Reduction:
    pooled: Tensor  # [B, S, D]: what the head sees
    kept: Tensor | None = None  # [B, S, N] bool, where a method keeps some patches and drops others
    scores: Tensor | None = None  # [B, N], where it ranks them


class Method(nn.Module, ABC):
    """A way to turn an image's tokens into one vector, under a budget."""

    draws = 1  # how many results a random method caches per training image

    def __init__(self, width: int) -> None:
        super().__init__()

    @abstractmethod
    def reduce(self, features: Features, counts: Sequence[int], generator: Generator) -> Reduction:
        """Reduce to each of the S token counts."""


class Selector(Method):
    """Keeps the patches with the highest scores, ties in raster order, and averages them."""

    @abstractmethod
    def score(self, features: Features, generator: Generator) -> Tensor:
        """[B, N]"""

    def reduce(self, features: Features, counts: Sequence[int], generator: Generator) -> Reduction:
        scores = self.score(features, generator).float()
        kept = top_k(scores, counts)
        return Reduction(weighted_mean(features.tokens, kept.float()), kept, scores)


class Borrowing(Selector):
    """Is classified by another method's `head`, unchanged. Only its ranking is fitted."""

    head: Callable[[Tensor, Generator], Tensor]

    @abstractmethod
    def prepare(self, classes: int) -> None:
        """Make the buffers that depend on the number of classes."""

    @abstractmethod
    def fit(
        self, batches: Callable[[], Iterable[Features]], labels: Tensor, generator: Generator
    ) -> None:
        """Each call of `batches` goes through the training images, which have `labels`."""


class Learned(Method):
    """A method with weights, which are trained with the head."""

    @abstractmethod
    def forward(
        self, features: Features, count: int, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        """In training: pooled tokens [B, D], and a loss to add to the cross-entropy."""


def top_k(scores: Tensor, counts: Sequence[int]) -> Tensor:
    """Whether each patch is among the best `count`: [B, N] to bool [B, S, N]."""
    ranks = descending_order(scores).argsort(dim=-1)
    return ranks[:, None] < torch.tensor(counts, device=scores.device)[:, None]


def weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    """[B, N, D] and [B, S, N] to [B, S, D], in fp32 whatever the precision of the rest."""
    with torch.autocast(tokens.device.type, enabled=False):
        return weights @ tokens / weights.sum(-1, keepdim=True)


def at_every_budget(pooled: Tensor, counts: Sequence[int]) -> Tensor:
    """[B, D] to [B, S, D], for methods that ignore the budget."""
    return pooled[:, None].expand(-1, len(counts), -1)


def need_class_token(model: "VisionTransformer", what: str) -> None:
    if model.cls_token is None:
        raise UserError(f"{what} needs a class token, and this model has none.")
