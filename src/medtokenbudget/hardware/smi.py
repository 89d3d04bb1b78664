"""The NVIDIA cards that this process may see, as nvidia-smi reports them."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

_FIELDS = "index,uuid,compute_cap,driver_version,memory.total,compute_mode,mig.mode.current,name"
_SLICE = re.compile(r"MIG (\S*?(\d+)gb\S*) +Device +\d+: \(UUID: (MIG-[^)]+)\)")
_PATIENCE = 60  # seconds: a driver that has to wake many cards is slow


class Unanswered(Exception):
    """There seem to be cards, but it is not known which."""


@dataclass(frozen=True)
class Card:
    """A whole card, or a MIG slice of one. A figure that the driver withholds is 0."""

    index: int
    uuid: str
    name: str
    capability: tuple[int, ...]
    driver: int
    memory_mb: int
    mode: str = "Default"  # or Exclusive_Process, or Prohibited


def visible_cards() -> list[Card]:
    """In the order of CUDA_VISIBLE_DEVICES, whose numbers are taken as nvidia-smi's."""
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    if wanted in ("", "-1") or not shutil.which("nvidia-smi"):
        return []
    named = _cards_by_name()
    if wanted is None:
        return [*dict.fromkeys(card for cards in named.values() for card in cards)]
    found: list[Card] = []
    for name in map(str.strip, wanted.split(",")):
        begun = [known for known in named if "-" in name[1:] and known.startswith(name)]
        if name not in named and len(begun) != 1:
            break  # as CUDA does
        found += named.get(name) or named[begun[0]]
    if not found:
        raise Unanswered(f"CUDA_VISIBLE_DEVICES={wanted} names none that nvidia-smi lists")
    return [*dict.fromkeys(found)]


def _cards_by_name() -> dict[str, list[Card]]:
    """What each index and UUID stands for."""
    answer = _ask(f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits")
    named: dict[str, list[Card]] = {}
    for line in answer.splitlines():
        cells = [cell.strip() for cell in line.split(",", _FIELDS.count(","))]
        if len(cells) <= _FIELDS.count(",") or not cells[0].isdigit():
            continue  # a warning, or a card that has failed
        index, uuid, capability, driver, memory, mode, mig, name = cells
        figures = _numbers(capability), _numbers(driver)[0], _numbers(memory)[0]
        card = Card(int(index), uuid, name, *figures, mode)
        parts = _slices(card) if mig == "Enabled" else [card]
        named |= {index: parts, uuid: parts} | {part.uuid: [part] for part in parts}
    if not named:
        raise Unanswered(f"nvidia-smi says: {' '.join(answer.split()).rstrip('.') or 'nothing'}")
    return named


def _slices(card: Card) -> list[Card]:
    """CUDA cannot use a divided card itself, even if it has no slices."""
    listing = _ask("-L").partition(f"{card.uuid})")[2].partition("\nGPU ")[0]
    # A slice holds up to a tenth less than its name says.
    return [
        replace(card, uuid=uuid, name=f"{card.name} MIG {profile}", memory_mb=900 * int(gigabytes))
        for profile, gigabytes, uuid in _SLICE.findall(listing)
    ] or [replace(card, mode="MIG without slices")]


def _ask(*arguments: str) -> str:
    """Whatever its status: one failed card makes it fail, though it lists the others."""
    try:
        answer = subprocess.run(["nvidia-smi", *arguments], capture_output=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unanswered(f"nvidia-smi did not answer ({type(error).__name__})") from error
    return b"\n".join([answer.stdout, answer.stderr]).decode(errors="replace")


def _numbers(cell: str) -> tuple[int, ...]:
    """(8, 6) of "8.6", and (0,) of "[N/A]"."""
    return tuple(map(int, re.findall(r"\d+", cell))) or (0,)
