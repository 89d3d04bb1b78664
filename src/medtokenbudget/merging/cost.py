"""Counting arithmetic."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from medtokenbudget.merging.base import Accelerated


def count_gflops(fast: Accelerated, image_size: int) -> float:
    """Billions of multiply-adds in one image's matrix products, through every block in full."""
    # The counter cannot see into fused attention on a CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        fast.trace(torch.zeros(1, 3, image_size, image_size))
    return counter.get_total_flops() / 2e9
