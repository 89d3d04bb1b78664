"""Collecting all that is wrong with a data set, so that it can be fixed in one go."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.errors import UserError

log = logging.getLogger(__name__)


class Problems:
    """The errors found so far, which will stop the run.

    A problem that has a `reason` is no error if the user lets such rows be left out.
    """

    def __init__(self, leave_out: Collection[str] = ()) -> None:
        self.errors: list[str] = []
        self.leave_out = leave_out

    def error(self, problem: str, cases: Iterable[object], reason: Reason | None = None) -> None:
        """Nothing is recorded without `cases`."""
        if listed := some(cases):
            self.add(f"{problem}: {listed}.", reason)

    def in_rows(
        self, path: Path, rows: Iterable[int], problem: str, reason: Reason | None = None
    ) -> None:
        if listed := some(rows):
            self.add(f"{path}, row {listed}: {problem}.", reason)

    def add(self, message: str, reason: Reason | None = None) -> None:
        if reason not in self.leave_out:
            way_out = f" To go on without them, add --leave-out {reason}." if reason else ""
            self.errors.append(message + way_out)


@contextmanager
def collecting(leave_out: Collection[str] = ()) -> Iterator[Problems]:
    """Stops with every error found, also those before one that ends the search."""
    problems = Problems(leave_out)
    try:
        yield problems
    except UserError as error:
        problems.errors.append(str(error))
    if len(problems.errors) == 1:
        raise UserError(problems.errors[0])
    if problems.errors:
        lines = "".join(f"\n- {error}" for error in problems.errors)
        raise UserError(f"The data has {len(problems.errors)} problems to fix:{lines}")


def warn(problem: str, cases: Iterable[object], advice: str = "") -> None:
    """Shown at once, if there are `cases`, and the run goes on."""
    if listed := some(cases):
        log.warning("Warning: %s: %s.%s", problem, listed, advice and f" {advice}")


def together(names: list[str]) -> str:
    """Things that belong together, as one item of a message."""
    return " and ".join([*names[:3], *[f"{len(names) - 3:,} more"] * (len(names) > 3)])


def some(items: Iterable[object], limit: int = 10) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")
