"""An epoch's batches, and what is recorded of it."""

import math
from dataclasses import dataclass
from itertools import count, islice

import torch
from torch import Tensor

from medtokenbudget.runtime import generator_for


@dataclass(frozen=True)
class Epoch:
    epoch: int
    steps: int  # of the optimiser, in this epoch
    loss: float
    val_loss: float | None
    val_accuracy: float | None
    chosen: bool  # the best checkpoint so far


def batches_of(size: int, batch_size: int, min_steps: float, seed: int, epoch: int) -> list[Tensor]:
    """One pass over `size` examples, and as much of further passes as `min_steps` calls for.

    The order has its own generator, so that all methods see a seed's batches alike.
    """
    generator = generator_for("order", seed, epoch)
    passes = (torch.randperm(size, generator=generator).split(batch_size) for _ in count())
    steps = math.ceil(max(size / batch_size, min_steps))
    return [*islice((batch for batches in passes for batch in batches), steps)]
