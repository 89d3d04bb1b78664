"""One table model, in plain text. LaTeX, HTML and the terminal each set it in their own way."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as Grid

UNDEFINED = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
Column = tuple[str, Callable[..., str]]  # a heading, and the cell for a row's key
Groups = Iterable[Iterable[tuple[Any, ...]]]


class Number(str):
    """A cell that LaTeX sets as mathematics."""


class Best(Number):
    """A number in bold."""


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    groups: list[list[list[str]]]  # of rows, set apart by rules
    text_columns: int = 1  # those on the left that are aligned left
    source: str = ""  # which data, protocol and backbone

    @classmethod
    def of(cls, caption: str, columns: Iterable[Column], groups: Groups, texts: int = 1) -> "Table":
        """A row for each key in `groups`. The first `texts` columns hold text."""
        header, cells = zip(*columns, strict=True)
        rows = [[[cell(*key) for cell in cells] for key in group] for group in groups]
        return cls(caption, [*header], rows, texts)

    def show(self) -> None:
        """In the terminal."""
        grid = Grid(box=box.SIMPLE_HEAD)
        for index, heading in enumerate(self.header):
            justify = "left" if index < self.text_columns else "right"
            grid.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
        for group in self.groups:
            for row in group:
                grid.add_row(*row, end_section=row is group[-1])
        console = Console(markup=False, emoji=False, highlight=False)
        console.print(f"{self.caption} {self.source}".strip(), soft_wrap=True)
        console.print(grid)


class Section(NamedTuple):
    title: str
    text: str
    tables: list[Table]


def number(value: float, decimals: int = 1, sign: str = "-") -> str:
    if math.isnan(value):
        return UNDEFINED
    return Number(f"{value:{sign}z.{decimals}f}".replace("-", MINUS))


def count(value: int) -> str:
    return f"{value:,}"


def spread(mean: float, sd: float, decimals: int = 2, sign: str = "-") -> str:
    """Mean and standard deviation; one seed has none."""
    centre = number(mean, decimals, sign)
    return centre if math.isnan(sd) else Number(f"{centre} ± {sd:.{decimals}f}")


def interval(found: Mapping[str, float], decimals: int = 2) -> str:
    low, high = (number(found[end], decimals) for end in ("low", "high"))
    return UNDEFINED if low == UNDEFINED else Number(f"[{low}, {high}]")


def with_interval(found: Mapping[str, float], decimals: int = 1, sign: str = "+") -> str:
    mean, ends = number(found["mean"], decimals, sign), interval(found, decimals)
    return mean if ends == UNDEFINED else Number(f"{mean} {ends}")
