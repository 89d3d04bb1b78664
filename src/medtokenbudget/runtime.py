"""Setting torch up to be fast and to give the same bytes every time."""

import ctypes
import os
import platform
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from medtokenbudget.errors import UserError
from medtokenbudget.seeding import seed_for

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Compute:
    device: Literal["cpu", "cuda"] = "cpu"
    precision: Literal["fp32", "bf16"] = "fp32"
    threads: int = 1

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def activate(self) -> None:
        """Apply the settings to this process."""
        torch.set_num_threads(self.threads)
        if self.device == "cuda":
            os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
            _try_the_card()
            # As use_deterministic_algorithms, which spends seconds importing a compiler.
            torch.set_deterministic_debug_mode("error")
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
            torch.backends.cudnn.allow_tf32 = False  # or fp32 would embed patches in 10 bits
        if platform.libc_ver()[0] == "glibc":
            # Keep freed memory: otherwise every batch pays page faults for all its activations.
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_MAX, 0)
            mallopt(_M_TRIM_THRESHOLD, 1 << 30)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")


def _try_the_card() -> None:
    try:
        torch.ones(1, device="cuda").add_(1).item()
    except (AssertionError, RuntimeError) as error:  # the first, from a build without CUDA
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise UserError(
            f"torch cannot use CUDA here ({cause}). Set compute.device to cpu."
        ) from error


@contextmanager
def stock_algorithms() -> Iterator[None]:
    """torch's defaults, as a user has them. On CUDA, repeatable scatters are much slower."""
    mode, tf32 = torch.get_deterministic_debug_mode(), torch.backends.cudnn.allow_tf32
    torch.set_deterministic_debug_mode("default")
    torch.backends.cudnn.allow_tf32 = True
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        torch.backends.cudnn.allow_tf32 = tf32


@contextmanager
def seeded(*purpose: str | int) -> Iterator[None]:
    """For code that draws from the global generators: new layers, and users' methods."""
    seed, python, numpy = seed_for(*purpose), random.getstate(), np.random.get_state()
    cards = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(cards, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def generator_for(*purpose: str | int) -> torch.Generator:
    """A CPU generator, so that every device sees the same draws."""
    return torch.Generator().manual_seed(seed_for(*purpose))
