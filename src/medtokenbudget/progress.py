"""Saying how far a long step is. The worker decides how much of it reaches the terminal."""

import logging
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

Item = TypeVar("Item")


class Meter:
    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        """`done` is what an interrupted attempt has left."""
        self.total, self.unit, self._first = total, unit, done
        self._started = self._said = time.monotonic()

    def reach(self, done: int) -> None:
        now = time.monotonic()
        if self._first < done < self.total and now - self._said > 1:
            left = (now - self._started) * (self.total - done) / (done - self._first)
            log.info(f"{done:,} of {self.total:,} {self.unit}, {about(left)} left")
            self._said = now


def track(items: Collection[Item], unit: str) -> Iterator[Item]:
    meter = Meter(len(items), unit)
    for done, item in enumerate(items, start=1):
        yield item
        meter.reach(done)


def about(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(5, 5 * round(seconds / 5))} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"
