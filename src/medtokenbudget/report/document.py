"""The reproduction report as plain text, which LaTeX and HTML each set in their own way."""

import math
from dataclasses import dataclass, field

import pandas as pd

from medtokenbudget.report import latex

UNDEFINED = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
MEASURES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "balanced_accuracy": "Balanced accuracy",
    "retention": "Retention",
}


@dataclass(frozen=True)
class Grid:
    caption: str
    source: str
    header: list[str]
    groups: list[list[list[str]]]  # of rows
    text_columns: int = 1

    def as_latex(self) -> latex.Table:
        groups = [[[*map(latex.escape, row)] for row in group] for group in self.groups]
        header = [*map(latex.escape, self.header)]
        return latex.Table(latex.escape(self.caption), header, groups, self.text_columns)


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    grids: list[Grid] = field(default_factory=list)


def figure(value: float, decimals: int = 1, sign: str = "-") -> str:
    return UNDEFINED if math.isnan(value) else f"{value:{sign}z.{decimals}f}".replace("-", MINUS)


def with_interval(found: pd.Series, decimals: int = 1) -> str:
    if math.isnan(found["low"]):
        return figure(found["mean"], decimals, "+")
    low, high = (figure(found[end], decimals) for end in ("low", "high"))
    return f"{figure(found['mean'], decimals, '+')} [{low}, {high}]"
