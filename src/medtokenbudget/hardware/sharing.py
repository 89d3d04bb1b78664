"""Sharing cards among jobs by their memory.

A card's lock file stands for its memory, a byte for a megabyte. A job locks a stretch of it, and
the lock dies with the job. So all of a user's runs on one machine take turns.
"""

import fcntl
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from medtokenbudget.hardware.smi import Card

_GRAIN_MB = 256


def claim(card: Card, megabytes: int) -> int:
    """What a job that needs so much takes: no more than all, and all where none can be shared."""
    if card.mode == "Exclusive_Process":
        return capacity(card)
    return min(capacity(card), -(-megabytes // _GRAIN_MB) * _GRAIN_MB)


def capacity(card: Card) -> int:
    """A card of unknown size takes one job."""
    return max(1, card.memory_mb // _GRAIN_MB) * _GRAIN_MB


def take(cards: Sequence[Card], megabytes: int) -> Card:
    """Wait for room on one of `cards`, which are alike. It is held until this process ends."""
    size, files = claim(cards[0], megabytes), {card: _lock_file(card) for card in cards}
    while True:
        # The lowest free stretch of any card, which spreads the jobs evenly.
        for start in range(0, capacity(cards[0]) - size + 1, _GRAIN_MB):
            for card, file in files.items():
                try:
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, size, start)
                except (BlockingIOError, PermissionError):
                    continue
                return card
        time.sleep(0.2)


def use(card: Card) -> None:
    """Make it the only card of this process and its children. Call this before CUDA starts."""
    os.environ["CUDA_VISIBLE_DEVICES"] = card.uuid  # CUDA may number the cards otherwise


def _lock_file(card: Card) -> int:
    name = f"medtokenbudget-{os.getuid()}-{card.uuid.replace('/', '-')}.lock"
    return os.open(Path(tempfile.gettempdir(), name), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
