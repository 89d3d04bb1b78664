"""Dropout that draws from a given generator, and draws little."""

import math

import torch
from torch import Tensor

RATE = 0.1


def dropout_mask(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Zero with probability `RATE`, and scaled to a mean of one."""
    return (torch.rand(shape, generator=generator, device=generator.device) >= RATE) / (1 - RATE)


class WindowedDropout:
    """Dropout whose masks are windows, at random offsets, into one draw.

    Each mask is distributed as an ordinary one. Drawing them all would cost about as much as the
    layers that they follow.
    """

    def __init__(
        self, shape: tuple[int, ...], generator: torch.Generator, device: str = "cpu"
    ) -> None:
        """`shape` is the largest that will be passed."""
        self._window, self._generator = math.prod(shape), generator
        if device != "cpu":  # a CPU would take longer over this draw than the card over the step
            seed = int(torch.randint(2**62, (), generator=generator))
            generator = torch.Generator(device).manual_seed(seed)
        self._draw = dropout_mask((2 * self._window,), generator)

    def __call__(self, values: Tensor) -> Tensor:
        self._draw = self._draw.to(values)
        start = int(torch.randint(self._window, (), generator=self._generator))
        # In place: GELU's gradient needs its input, not its output.
        return values.mul_(self._draw[start : start + values.numel()].view_as(values))
