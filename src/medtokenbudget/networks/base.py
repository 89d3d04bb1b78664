"""What a family of models implements. B images, C classes, F features, n cells of a square grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from medtokenbudget.backbone.loading import normalise
from medtokenbudget.errors import UserError
from medtokenbudget.methods.base import Reducer
from medtokenbudget.methods.before.looks import favoured, kept_only
from medtokenbudget.methods.observation import count_gflops

NO_METHOD = f"{Reducer.__module__}:{Reducer.__name__}"


@dataclass(frozen=True)
class Design:
    """What a candidate makes of its backbone."""

    classes: int
    image_size: int
    masks: bool = False  # whether its pooling is taught by them
    method: str = NO_METHOD
    keep: float = 1.0
    options: Mapping[str, Any] = field(default_factory=dict)
    blocks: int | None = None


class Pooled(NamedTuple):
    features: Tensor  # [B, F]
    owners: Tensor | None = None  # [B, n]: the token that each cell ends in, or -1
    scores: Tensor | None = None  # [B, n]: the logits of the weights that it pooled by


class Answer(NamedTuple):
    logits: Tensor  # [B, C] in fp32
    picture: Tensor | None  # [B, n]: as `owners`, with -1 where it did not look
    scores: Tensor | None


class MaskPooling(nn.Linear):
    """A mean under the softmax of linear scores. It starts as the plain mean."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 1, bias=False)
        nn.init.zeros_(self.weight)

    def pool(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """[B, n, D] to their mean [B, D] and their scores [B, n]."""
        scores = self(cells)[..., 0].float()
        return (scores.softmax(1)[..., None] * cells).sum(1), scores


class Network(nn.Module):
    """A backbone and a linear classifier. A family says how the backbone's output is pooled."""

    rate: ClassVar[float]  # the backbone's learning rate, where a candidate gives none
    dropout: ClassVar[float] = 0.0  # before the classifier

    def __init__(self, backbone: Any, design: Design) -> None:
        """A family's own `__init__` ends with `add_classifier`."""
        super().__init__()
        self.backbone, self.design = backbone, design
        self.method = nn.Module()  # any further weights that train at the backbone's rate
        self.pooling = MaskPooling(backbone.num_features) if design.masks else None

    @staticmethod
    def suits(backbone: Any) -> bool:
        raise NotImplementedError

    def pool(self, images: Tensor) -> Pooled:
        """From normalised images [B, 3, H, W]."""
        raise NotImplementedError

    def add_classifier(self) -> None:
        size, masks = self.design.image_size, " with masks" if self.pooling else ""
        refusal = f"{type(self.backbone).__name__} cannot run at {size} pixels{masks}"
        try:
            with torch.no_grad():
                features, _, scores = self.eval().pool(torch.zeros(1, 3, size, size))
        except (RuntimeError, AssertionError, AttributeError) as error:
            raise UserError(f"{refusal}: {error}") from error
        if scores is not None and not 1 < math.isqrt(cells := scores.shape[1]) ** 2 == cells:
            raise UserError(f"{refusal}: it ends in {cells} cell(s), and not in a square grid.")
        self.head = nn.Linear(features.shape[1], self.design.classes)
        nn.init.zeros_(self.head.weight)

    def forward(self, pixels: Tensor) -> Answer:
        """From [B, H, W, 3], with values from 0 to 255."""
        features, picture, scores = self.pool(normalise(pixels, self.backbone))
        with torch.autocast(pixels.device.type, enabled=False):
            logits = self.head(nn.functional.dropout(features.float(), self.dropout, self.training))
            if scores is not None:
                picture = kept_only(favoured(scores))
        return Answer(logits, picture, scores)

    def gflops(self) -> float:
        return count_gflops(self.pool, self.design.image_size)

    def weights(self) -> dict[str, Tensor]:
        """Under the names that they are stored by. They share the model's memory."""
        weights = self.backbone.state_dict(prefix="backbone.") | self.method.state_dict()
        pooling = self.pooling.state_dict(prefix="pooling.") if self.pooling else {}
        return dict(weights | pooling | self.head.state_dict())

    def load(self, stored: Mapping[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            tensor.copy_(stored[name].reshape(tensor.shape))
