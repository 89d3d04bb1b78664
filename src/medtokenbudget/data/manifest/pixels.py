"""Images that were decoded and resized once, for the steps that read them many times."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.progress import track

PIXELS = "pixels.npy"


class Pixels:
    def __init__(self, shards: Sequence[Path]) -> None:
        self._shards = [np.load(shard / PIXELS, mmap_mode="r") for shard in shards]
        self.size: int = self._shards[0].shape[1]

    def read(self, rows: Iterable[int]) -> NDArray[np.uint8]:
        """[rows, size, size, 3], of these rows of the manifest."""
        places = (divmod(int(row), len(self._shards[0])) for row in rows)
        return np.stack([self._shards[shard][index] for shard, index in places])

    def batches(self, rows: NDArray[np.int64], size: int) -> Iterator[NDArray[np.uint8]]:
        return map(self.read, track(np.split(rows, range(size, len(rows), size)), "batches"))
