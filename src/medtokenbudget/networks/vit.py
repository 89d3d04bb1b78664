"""A ViT, under any method before or inside it. It pools its class token and its patches."""

from typing import Any, Self

import torch
from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.backbone.loading import keep_blocks
from medtokenbudget.errors import UserError
from medtokenbudget.methods.observation import Reading, build, count_gflops
from medtokenbudget.networks.base import Design, Network, Pooled


class Vit(Network):
    rate = 6e-5

    def __init__(self, backbone: VisionTransformer, design: Design) -> None:
        super().__init__(keep_blocks(backbone, design.blocks), design)
        fast = build(backbone, design.method, design.keep, design.options)
        if design.masks and isinstance(fast, Reading):
            raise UserError("The glance and the zoom pool by themselves. Leave `masks` out.")
        self.method = fast.method
        vars(self)["_fast"] = fast  # not as a module, or its weights would be listed twice
        # On a card, the gradient of resampling them is not repeatable.
        for positions in (p for name, p in backbone.named_parameters() if name == "pos_embed"):
            positions.requires_grad_(False)
        self.add_classifier()

    @staticmethod
    def suits(backbone: Any) -> bool:
        return isinstance(backbone, VisionTransformer) and backbone.cls_token is not None

    def pool(self, images: Tensor) -> Pooled:
        fast: Any = self._fast
        if not self.pooling:
            seen = fast._observe(images)
            return Pooled(seen.pooled, seen.owners)
        last = {"indices": 1, "norm": True, "output_fmt": "NLC", "intermediates_only": True}
        [(patches, prefix)] = fast.forward_intermediates(images, return_prefix_tokens=True, **last)
        mean, scores = self.pooling.pool(patches)
        return Pooled(torch.cat([prefix[:, 0], mean], dim=1), scores=scores)

    def gflops(self) -> float:
        """Counted as for the frozen methods."""
        fast: Any = self._fast
        return count_gflops(fast.trace, self.design.image_size)

    def train(self, mode: bool = True) -> Self:
        """The methods take a ViT only as it runs in service, without dropout."""
        return super().train(False)
