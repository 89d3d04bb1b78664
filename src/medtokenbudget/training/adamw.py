"""Clipped AdamW, on torch's fused function: its class imports a compiler, which takes seconds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
_DEFAULTS |= {"amsgrad": False, "maximize": False, "fused": True}


@dataclass(frozen=True)
class Optimiser:
    lr: float
    weight_decay: float
    batch_size: int
    max_gradient_norm: float


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], settings: Optimiser) -> None:
        self.parameters, self.settings = list(parameters), settings
        self.state = {
            f"{name}{index}": torch.zeros_like(like)
            for index, p in enumerate(self.parameters)
            for name, like in (("mean", p), ("square", p), ("steps", p.new_empty(()).float()))
        }

    def step(self, loss: Tensor, rate_factor: float) -> Tensor:
        """Returns the gradient's norm before clipping."""
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.max_gradient_norm)
        used = {index: p for index, p in enumerate(self.parameters) if p.grad is not None}
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        means, squares, steps = (
            [self.state[f"{name}{index}"] for index in used] for name in ("mean", "square", "steps")
        )
        options = _DEFAULTS.copy()
        options.update(lr=self.settings.lr * rate_factor, weight_decay=self.settings.weight_decay)
        with torch.no_grad():
            adamw([*used.values()], gradients, means, squares, [], steps, **options)
        return norm
