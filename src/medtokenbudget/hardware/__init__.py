"""What this machine is and offers, found without importing torch."""

import logging
import platform
import sys
from functools import cache
from pathlib import Path

from medtokenbudget.hardware.cards import ask_torch, usable_card

log = logging.getLogger(__name__)

_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}


def resolve(device: str, precision: str) -> tuple[str, str]:
    """The device and precision that `auto` stands for here. Notes a card that goes unused."""
    if device == "auto":
        device = "cuda" if usable_card() else "cpu"
        if device == "cpu" and (reason := ask_torch()):
            _note_once(f"the GPU is not used: {reason}.")
    if precision == "auto":
        precision = "bf16" if has_bf16(device) else "fp32"
    return device, precision


def has_bf16(device: str) -> bool:
    if device == "cuda":
        return bool((card := usable_card()) and card.has_bf16)
    return bool(_BF16_FLAGS & set(_cpu_info().get("flags", "").split()))


def describe() -> str:
    """With the card, if this process has computed on one."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return f"{describe_cpu()}, {torch.cuda.get_device_name()}"
    return describe_cpu()


def describe_cpu() -> str:
    cpu = _cpu_info().get("model name") or platform.processor() or "unknown CPU"
    traits = [platform.machine(), "bf16" if has_bf16("cpu") else "no bf16"]
    return f"{cpu} ({', '.join(traits)})"


@cache
def _note_once(reason: str) -> None:
    log.warning("Note: %s", reason)


@cache
def _cpu_info() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
