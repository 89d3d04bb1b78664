"""Writing and locking files, so that neither a kill nor a full disk leaves half of one."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO


@contextmanager
def replacing(path: Path, durable: bool = False, writer: str = "") -> Iterator[BinaryIO]:
    """A file to fill, which then takes the place of `path`. If `durable`, it outlasts a crash.

    What a kill leaves of it is overwritten by the same `writer`'s next attempt.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}{writer}.tmp")
    try:
        with scratch.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    with replacing(path, writer=uuid.uuid4().hex) as file:  # several jobs may write it at once
        file.write(text.encode())


def lock(path: Path, mode: int = fcntl.LOCK_EX) -> IO[str]:
    """Held until the returned file is closed, or its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{path.name}.lock").open("a+")
    try:
        fcntl.flock(file, mode)
    except OSError:
        file.close()
        raise
    return file
