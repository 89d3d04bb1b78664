"""Listed images, a batch at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import Augmentation, to_pixels
from medtokenbudget.progress import track


def read_batches(
    files: ImageFiles, listed: Sequence[tuple[str, str]], size: int, batch_size: int, view: int = 0
) -> Iterator[NDArray[np.uint8]]:
    """[B, size, size, 3] at a time, of the images `listed` by name and checksum."""
    for start in track(range(0, len(listed), batch_size), "batches"):
        batch = []
        for name, checksum in listed[start : start + batch_size]:
            image = decode(files, name, checksum)
            batch.append(to_pixels(image, size, Augmentation.draw(checksum, view)))
        yield np.stack(batch)
