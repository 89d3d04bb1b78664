"""What this machine is and offers, found without importing torch."""

import logging
import platform
from functools import cache
from pathlib import Path

from medtokenbudget.hardware.cards import survey

log = logging.getLogger(__name__)

_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}
_FIRST_CARD_WITH_BF16 = (8, 0)  # compute capability


def resolve(device: str, precision: str) -> tuple[str, str]:
    """The device and precision that `auto` stands for here. Notes any card that goes unused."""
    if device != "cpu":
        for reason in survey().passed_over:
            _note_once(reason)
    if device == "auto":
        device = "cuda" if survey().cards else "cpu"
    if precision == "auto":
        precision = "bf16" if has_bf16(device) else "fp32"
    return device, precision


def has_bf16(device: str) -> bool:
    if device == "cuda":
        return any(card.capability >= _FIRST_CARD_WITH_BF16 for card in survey().cards)
    return bool(_BF16_FLAGS & set(_cpu_info().get("flags", "").split()))


def describe() -> str:
    return ", ".join([describe_cpu(), *(card.name for card in survey().cards[:1])])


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
