"""A method before or inside the backbone as a study builds it, and what the study measures."""

from collections.abc import Mapping
from typing import Any

import torch
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from medtokenbudget.methods.accelerated import Accelerated
from medtokenbudget.methods.base import Observation, Reader, Reducer, need_class_token
from medtokenbudget.methods.blocks import check_parts
from medtokenbudget.methods.loading import resolve
from medtokenbudget.runtime import seeded

BACKBONE = "backbone."  # starts the names of a fine-tuned backbone's weights
STORED_AS = {"pooled": torch.float16, "owners": torch.int16, "attention": torch.float32}


class Reading(nn.Module):
    """To a `Reader` what `Accelerated` is to other methods. It gives pooled features."""

    def __init__(self, model: VisionTransformer, method: Reader, keep: float) -> None:
        check_parts(model)
        super().__init__()
        self.model, self.method, self.keep = model, method, keep

    def forward(self, images: Tensor) -> Tensor:
        return self._observe(images).pooled

    def trace(self, images: Tensor) -> Tensor:
        return self._observe(images).owners

    def _observe(self, images: Tensor) -> Observation:
        return self.method.read(self.model, images, self.keep)


def build(
    model: VisionTransformer,
    target: str,
    keep: float,
    options: Mapping[str, Any],
    learned: Mapping[str, Any] | None = None,
) -> Accelerated | Reading:
    """From a spec's `target`. `learned` has its weights, and may hold a classifier's too.

    If it holds a fine-tuned backbone's, they replace those of `model`.
    """
    with seeded("scorer"):
        method = resolve(target, Reducer)(model, **options)
    if learned:
        method.load_state_dict({n: torch.as_tensor(learned[n]) for n in method.state_dict()})
    if learned and any(name.startswith(BACKBONE) for name in learned):
        model.load_state_dict(
            {n: torch.as_tensor(learned[BACKBONE + n]) for n in model.state_dict()}
        )
    if isinstance(method, Reader):
        return Reading(model, method, keep)
    return Accelerated(model, method, keep)


@torch.no_grad()
def observe(fast: Accelerated | Reading, images: Tensor) -> Observation:
    need_class_token(fast.model, "The study's classifier")
    return fast._observe(images)


@torch.no_grad()
def count_gflops(fast: Accelerated | Reading, image_size: int) -> float:
    """Billions of multiply-adds in one image's matrix products, through every block that runs."""
    # The counter cannot see into fused attention on a CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        fast.trace(torch.zeros(1, 3, image_size, image_size))
    return counter.get_total_flops() / 2e9
