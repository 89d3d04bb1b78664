"""What this machine is and offers, found without importing torch."""

import os
import platform
import shutil
import subprocess
from functools import cache
from pathlib import Path

_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}
_FIRST_GPU_WITH_BF16 = 8.0  # compute capability


def resolve(device: str, precision: str) -> tuple[str, str]:
    """The device and precision that `auto` stands for here."""
    if device == "auto":
        device = "cuda" if _gpu() else "cpu"
    if precision == "auto":
        precision = "bf16" if has_bf16(device) else "fp32"
    return device, precision


def has_bf16(device: str) -> bool:
    if device == "cuda":
        return (gpu := _gpu()) is not None and gpu[1] >= _FIRST_GPU_WITH_BF16
    return bool(_BF16_FLAGS & set(_cpu_info().get("flags", "").split()))


def describe() -> str:
    cpu = _cpu_info().get("model name") or platform.processor() or "unknown CPU"
    traits = [platform.machine(), "bf16" if has_bf16("cpu") else "no bf16"]
    return f"{cpu} ({', '.join(traits)})" + (f", {gpu[0]}" if (gpu := _gpu()) else "")


@cache
def _cpu_info() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


@cache
def _gpu() -> tuple[str, float] | None:
    """The first NVIDIA GPU's name and compute capability."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode or not answer.stdout.strip():
        return None
    name, _, capability = answer.stdout.splitlines()[0].rpartition(",")
    return name, float(capability)
