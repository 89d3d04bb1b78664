"""Collecting all that is wrong with a data set, so that it can be fixed in one go."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


class Problems:
    """The errors found so far, which will stop the run."""

    def __init__(self) -> None:
        self.errors: list[str] = []

    def error(self, problem: str, cases: Iterable[object]) -> None:
        """Nothing is recorded without `cases`."""
        if listed := some(cases):
            self.errors.append(f"{problem}: {listed}.")

    def in_rows(self, path: Path, rows: Iterable[int], problem: str) -> None:
        if listed := some(rows):
            self.errors.append(f"{path}, row {listed}: {problem}.")


@contextmanager
def collecting() -> Iterator[Problems]:
    """Stops with every error found, also those before one that ends the search."""
    problems = Problems()
    try:
        yield problems
    except UserError as error:
        problems.errors.append(str(error))
    if len(problems.errors) == 1:
        raise UserError(problems.errors[0])
    if problems.errors:
        lines = "".join(f"\n- {error}" for error in problems.errors)
        raise UserError(f"The data has {len(problems.errors)} problems to fix:{lines}")


def warn(problem: str, cases: Iterable[object]) -> None:
    """Shown at once, if there are `cases`, and the run goes on."""
    if listed := some(cases):
        log.warning("Warning: %s: %s.", problem, listed)


def some(items: Iterable[object], limit: int = 20) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")
