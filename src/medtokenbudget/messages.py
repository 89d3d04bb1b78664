"""What reaches the terminal: problems that the user can fix, and a job's progress."""

import errno
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from medtokenbudget.errors import UserError

QUIET_FOR = 15  # seconds between a job's lines of progress in the terminal
CARD_FULL = (
    "Error: the GPU's memory is full. If other programs use it, wait for them. Otherwise claim "
    "more for each job with --set-resources {rule}:gpu_mb=..., or run one at a time with "
    "--resources gpu=1. Finished work is kept."
)


def explain(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Error: the disk is full. Free some space and run again; finished work is kept."
    return f"Error: {error}"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Stop with the message alone, and no traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        print(explain(error), file=sys.stderr)  # after a checkpoint, Snakemake drops exit's message
        sys.exit(1)


class Terminal(logging.StreamHandler):
    """Shows every problem, and progress now and then."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title, self.said, self.trains = title, time.monotonic(), False

    def format(self, record: logging.LogRecord) -> str:
        return f"  {self.title}: {super().format(record)}"

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.INFO:
            return record.levelno > logging.INFO
        # Between epochs, a validation pass tells its own time left, which is not the job's.
        of_epochs = " epochs, " in record.getMessage()
        self.trains |= of_epochs
        if self.trains and not of_epochs:
            return False
        if due := time.monotonic() - self.said > QUIET_FOR:
            self.said = time.monotonic()
        return due
