"""Listed images, a batch at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import Augmentation, to_pixels
from medtokenbudget.progress import track

DECODERS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def read_batches(
    files: ImageFiles,
    listed: Sequence[Sequence[Any]],
    size: int,
    batch_size: int,
    view: int = 0,
    threads: int = DECODERS,
) -> Iterator[NDArray[np.uint8]]:
    """[B, size, size, 3] at a time, of the images `listed` by name, checksum and any scale.

    Several `threads` decode up to two batches ahead of the caller. One is the caller's own.
    """

    def pixels(image: Sequence[Any]) -> NDArray[np.uint8]:
        return to_pixels(decode(files, *image), size, Augmentation.draw(image[1], view))

    with closing(_map_ahead(pixels, listed, threads, max(2 * batch_size, threads))) as images:
        for _ in track(range(0, len(listed), batch_size), "batches"):
            yield np.stack([*islice(images, batch_size)])


def _map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Generator[Result, None, None]:
    """In order. `Executor.map` would run ahead without bound."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    begun: deque[Future[Result]] = deque()
    try:
        for item in items:
            begun.append(pool.submit(function, item))
            if len(begun) > ahead:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
