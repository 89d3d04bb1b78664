"""Any other timm classifier, such as a CNN, through its own head. B images, D channels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from medtokenbudget.errors import UserError
from medtokenbudget.networks.base import NO_METHOD, Design, Network, Pooled


class Classifier(Network):
    rate, dropout = 1e-3, 0.2

    def __init__(self, backbone: Any, design: Design) -> None:
        if design.method != NO_METHOD or design.blocks:
            raise UserError(
                f"{backbone.pretrained_cfg['architecture']} is no ViT with a class token, so it "
                "takes no method, keep or blocks."
            )
        super().__init__(backbone.to(memory_format=torch.channels_last), design)
        for layer in filter(_is_slow_in_bf16, backbone.modules()):
            layer.forward = partial(_in_fp32, layer.forward)
        self.add_classifier()

    @staticmethod
    def suits(backbone: Any) -> bool:
        return True

    def pool(self, images: Tensor) -> Pooled:
        features, scores = self.backbone.forward_features(images), None
        if self.pooling:
            # timm gives [B, tokens, D], [B, H, W, D] or [B, D, H, W].
            is_last = features.ndim == 3 or getattr(self.backbone, "output_fmt", "") == "NHWC"
            axis = -1 if is_last else 1
            cells = features.movedim(axis, -1)
            prefix = getattr(self.backbone, "num_prefix_tokens", 0) if features.ndim == 3 else 0
            mean, scores = self.pooling.pool(cells.flatten(1, -2)[:, prefix:])
            # Where every cell is the mean, the head finds it however it pools.
            mean = mean.to(cells.dtype).view(len(mean), *[1] * (cells.ndim - 2), -1)
            features = mean.expand_as(cells).movedim(-1, axis)
        return Pooled(self.backbone.forward_head(features, pre_logits=True), scores=scores)


def _is_slow_in_bf16(layer: nn.Module) -> bool:
    """On a CPU, such a layer's gradients take 4 to 30 times as long as in fp32."""
    if not isinstance(layer, nn.Conv2d) or layer.groups == 1:
        return False
    return max(layer.kernel_size) > 3 or max(layer.stride) > 1


def _in_fp32(forward: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return forward(images.float()).to(images.dtype)
