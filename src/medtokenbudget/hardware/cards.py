"""The first visible NVIDIA card, if torch can compute on it."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from typing import NamedTuple

# Asked in a process of its own, because a dry run imports no torch.
_QUESTION = """
import json, torch
torch.ones(1, device="cuda").add_(1).item()
card = torch.cuda.get_device_properties(0)
print(json.dumps([card.name, card.total_memory >> 20, card.major >= 8]))
"""
_PATIENCE = 120  # seconds: a driver that has to wake many cards is slow
CLAIMABLE = 0.75  # of a card's memory: torch's allocator holds more than a job's tensors need


class Card(NamedTuple):
    name: str
    memory_mb: int
    has_bf16: bool


@cache
def ask_torch() -> Card | str:
    """Or why there is none. That is empty where nobody would expect one."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    command = [sys.executable, "-c", _QUESTION]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        return "its driver did not answer"
    if answer.returncode:
        errors = [line for line in answer.stderr.splitlines() if "Error: " in line]
        return errors[-1].partition(": ")[2].rstrip(".") if errors else "torch crashed on it"
    return Card(*json.loads(answer.stdout.splitlines()[-1]))


def usable_card() -> Card | None:
    return found if isinstance(found := ask_torch(), Card) else None


def memory_limit() -> int:
    """For the resource `gpu_mb`. Without a card here, a cluster has them, and sets its own."""
    return int(CLAIMABLE * card.memory_mb) if (card := usable_card()) else 10**9
