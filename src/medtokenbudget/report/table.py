"""One table model, in plain text. LaTeX, HTML and the terminal each set it in their own way."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as Grid

UNDEFINED = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
PAGE_WIDTH, PAGE_LINES = 130, 44  # in characters and lines of small type
WRAPPED = 40  # characters, beyond which a cell takes several lines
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
    caveats: str = ""  # about the data; a document that says them once leaves them out here

    @classmethod
    def of(cls, caption: str, columns: Iterable[Column], groups: Groups, texts: int = 1) -> "Table":
        """A row for each key in `groups`. The first `texts` columns hold text."""
        header, cells = zip(*columns, strict=True)
        rows = [[[cell(*key) for cell in cells] for key in group] for group in groups]
        return cls(caption, [*header], rows, texts)

    def of_source(self, source: str) -> "Table":
        return replace(self, source=source)

    def by_columns(self) -> Iterator["Table"]:
        """In parts no wider than a page, each with the text columns."""
        rows, texts = (
            [self.header, *(row for group in self.groups for row in group)],
            self.text_columns,
        )
        widths = [2 + min(WRAPPED, max(map(len, cells))) for cells in zip(*rows, strict=True)]
        for index, own in enumerate(_runs(widths[texts:], PAGE_WIDTH - sum(widths[:texts]))):
            groups = [[row[:texts] + row[texts:][own] for row in group] for group in self.groups]
            yield self._part(index, self.header[:texts] + self.header[texts:][own], groups)

    def by_rows(self) -> Iterator["Table"]:
        """In parts no longer than a page, each with the header."""
        rows = [(place, row) for place, group in enumerate(self.groups) for row in group]
        heights = [math.ceil(max(1, *map(len, row)) / WRAPPED) for _, row in rows]
        for index, own in enumerate(_runs(heights, PAGE_LINES)):
            groups = groupby(rows[own], key=lambda pair: pair[0])
            yield self._part(index, self.header, [[row for _, row in own] for _, own in groups])

    def _part(self, index: int, header: list[str], groups: list[list[list[str]]]) -> "Table":
        part = replace(self, header=header, groups=groups)
        return replace(part, caption="Continued.", source="", caveats="") if index else part

    def show(self) -> None:
        print(self.text(), end="")

    def text(self) -> str:
        """For the terminal."""
        grid = Grid(box=box.SIMPLE_HEAD)
        for index, heading in enumerate(self.header):
            justify = "left" if index < self.text_columns else "right"
            grid.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
        for group in self.groups:
            for row in group:
                grid.add_row(*row, end_section=row is group[-1])
        console = Console(markup=False, emoji=False, highlight=False)
        with console.capture() as captured:
            console.print(f"{self.caption} {self.source} {self.caveats}".strip(), soft_wrap=True)
            console.print(grid)
        return captured.get()


class Section(NamedTuple):
    title: str
    text: str
    tables: list[Table]
    files: str  # those of the results that the tables are from


def _runs(sizes: list[int], room: int) -> Iterator[slice]:
    """Consecutive items that fit into `room` together. One that is too large stands alone."""
    start = 0
    for end in range(1, len(sizes)):
        if sum(sizes[start : end + 1]) > room:
            yield slice(start, end)
            start = end
    yield slice(start, None)


def number(value: float, decimals: int = 1, sign: str = "-") -> str:
    if math.isnan(value):
        return UNDEFINED
    return Number(f"{value:{sign}z.{decimals}f}".replace("-", MINUS))


def count(value: int) -> str:
    return f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def spread(mean: float, sd: float, decimals: int = 2, sign: str = "-") -> str:
    """Mean and standard deviation; one seed has none."""
    centre = number(mean, decimals, sign)
    return centre if math.isnan(sd) else Number(f"{centre} ± {sd:.{decimals}f}")


def interval(found: Mapping[str, float], decimals: int = 2) -> str:
    """One without width, as earlier results can have, would claim certainty and is not shown."""
    low, high = (number(found[end], decimals) for end in ("low", "high"))
    return Number(f"[{low}, {high}]") if found["low"] < found["high"] else UNDEFINED


def with_interval(found: Mapping[str, float], decimals: int = 1, sign: str = "+") -> str:
    mean, ends = number(found["mean"], decimals, sign), interval(found, decimals)
    return mean if ends == UNDEFINED else Number(f"{mean} {ends}")
