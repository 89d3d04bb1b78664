"""Collecting all that is wrong with a data set, so that it can be fixed in one go."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


class Problems:
    """Errors stop a run. Warnings are shown, and it goes on."""

    def __init__(self) -> None:
        self.errors: list[str] = []

    def error(self, problem: str, cases: Iterable[object]) -> None:
        """Nothing is recorded without `cases`."""
        if listed := some(cases):
            self.errors.append(f"{problem}: {listed}.")

    def warning(self, problem: str, cases: Iterable[object]) -> None:
        if listed := some(cases):
            log.warning("Warning: %s: %s.", problem, listed)

    def in_rows(self, path: Path, rows: Iterable[int], problem: str) -> None:
        if listed := some(rows):
            self.errors.append(f"{path}, row {listed}: {problem}.")

    def stop_if_any(self) -> None:
        if len(self.errors) == 1:
            raise UserError(self.errors[0])
        if self.errors:
            lines = "".join(f"\n- {error}" for error in self.errors)
            raise UserError(f"The data has {len(self.errors)} problems to fix:{lines}")


@contextmanager
def collecting() -> Iterator[Problems]:
    """Stops with every error found, also those before one that ends the search."""
    problems = Problems()
    try:
        yield problems
    except UserError as error:
        problems.errors.append(str(error))
    problems.stop_if_any()


def some(items: Iterable[object], limit: int = 20) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")
