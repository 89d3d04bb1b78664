"""Showing problems that the user can fix as plain messages."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from medtokenbudget.errors import UserError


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
