"""A method before or inside the backbone as a study builds it, and what the study measures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from medtokenbudget.backbone.loading import normalise
from medtokenbudget.errors import UserError
from medtokenbudget.methods.accelerated import Accelerated
from medtokenbudget.methods.base import Observation, Reader, Reducer, need_class_token
from medtokenbudget.methods.blocks import check_parts
from medtokenbudget.methods.loading import resolve
from medtokenbudget.runtime import Compute, seeded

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
    """From a spec's `target`. `learned` has its weights, and may hold a classifier's too."""
    with seeded("scorer"):
        method = resolve(target, Reducer)(model, **options)
    if learned:
        method.load_state_dict({n: torch.as_tensor(learned[n]) for n in method.state_dict()})
    if isinstance(method, Reader):
        return Reading(model, method, keep)
    return Accelerated(model, method, keep)


@torch.no_grad()
def observe(fast: Accelerated | Reading, images: Tensor) -> Observation:
    need_class_token(fast.model, "The study's classifier")
    return fast._observe(images)


@seeded("encoding")  # a user's method may draw at random
def observe_batches(
    models: Sequence[Accelerated | Reading],
    batches: Iterable[Tensor],
    compute: Compute,
    keep_head: bool = False,
    with_looks: bool = False,
) -> tuple[dict[str, Tensor], dict[tuple[int, int], Tensor]]:
    """Of uint8 images: the fields of an `Observation` as stored, each [models, images, ...].

    With `keep_head`, the logits stand for what is pooled. Looks go by their model and number.
    """
    parts, looks = defaultdict(list), defaultdict(list)
    stored_as = STORED_AS | ({"pooled": torch.float32} if keep_head else {})
    for fast in models:
        fast.to(compute.device, compute.dtype)
    for pixels in batches:
        images = normalise(pixels.to(compute.device), models[0].model).to(compute.dtype)
        seen = [observe(fast, images) for fast in models]
        for name, dtype in stored_as.items():
            field = "output" if keep_head and name == "pooled" else name
            if getattr(seen[0], field) is not None:
                parts[name].append(torch.stack([getattr(s, field) for s in seen]).to("cpu", dtype))
        for model, observation in enumerate(seen if with_looks else []):
            for number, tokens in enumerate(observation.looks):
                looks[model, number].append(tokens.to("cpu", torch.float16))
    fields = {name: torch.cat(part, dim=1) for name, part in parts.items()}
    if not fields["pooled"].isfinite().all():
        raise UserError("The backbone's features are not finite in float16.")
    return fields, {key: torch.cat(part) for key, part in looks.items()}


@torch.no_grad()
def count_gflops(run: Callable[[Tensor], object], image_size: int) -> float:
    """Billions of multiply-adds in one image's matrix products, through every block that runs."""
    # The counter cannot see into fused attention on a CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        run(torch.zeros(1, 3, image_size, image_size))
    return counter.get_total_flops() / 2e9
