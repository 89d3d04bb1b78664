"""Setting numbers, users' text and whole tables in LaTeX."""

import math
import re
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

UNDEFINED = "--"
_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # these join what precedes them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "β": r"$\beta$",
    "\N{MINUS SIGN}": "$-$",
}


@dataclass(frozen=True)
class Table:
    """Every string is LaTeX."""

    caption: str
    header: list[str]
    groups: list[list[list[str]]]  # of rows, set apart by rules
    text_columns: int = 1  # those on the left that are aligned left


def escape(text: str) -> str:
    escaped = "".join(_SPECIAL.get(character, character) for character in " ".join(text.split()))
    return re.sub("-(?=-)", "-{}", escaped)


def number(value: float, decimals: int = 1, sign: str = "-") -> str:
    return UNDEFINED if math.isnan(value) else f"${value:{sign}z.{decimals}f}$"


def count(value: int) -> str:
    return f"{value:,}"


def spread(mean: float, sd: float, decimals: int = 2, sign: str = "-") -> str:
    """Mean and standard deviation; one seed has none."""
    if math.isnan(sd):
        return number(mean, decimals, sign)
    return rf"${mean:{sign}z.{decimals}f} \pm {sd:.{decimals}f}$"


def interval(low: float, high: float, decimals: int = 2) -> str:
    return UNDEFINED if math.isnan(low) else f"$[{low:z.{decimals}f}, {high:z.{decimals}f}]$"


def bold(cell: str) -> str:
    return rf"$\mathbf{{{cell.strip('$')}}}$"


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("medtokenbudget.report"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    environment.filters["latex"] = escape
    return environment.get_template(template).render(values)


def render_table(table: Table, source: str, label: str | None = None) -> str:
    groups = [group for group in table.groups if group]
    return render("table.tex", table=table, groups=groups, label=label, source=escape(source))
