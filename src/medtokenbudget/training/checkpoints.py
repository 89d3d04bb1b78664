"""Saving the state that a killed training run resumes from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(checkpoint: Path) -> Iterator[BinaryIO]:
    """A file to fill. It takes the checkpoint's place only once it is whole on disk."""
    partial = checkpoint.with_suffix(".partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(checkpoint)
