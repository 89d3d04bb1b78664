"""Setting numbers, users' text and whole tables in LaTeX."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from medtokenbudget.report.table import MINUS, UNDEFINED, Best, Number, Table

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
    "\N{GREEK SMALL LETTER SIGMA}": r"$\sigma$",
    "±": r"$\pm$",
    MINUS: "$-$",
}


def escape(text: str) -> str:
    if isinstance(text, Number):
        formula = text.replace(MINUS, "-").replace("±", r"\pm").replace(" [", r"\ [")
        return rf"$\mathbf{{{formula}}}$" if isinstance(text, Best) else f"${formula}$"
    escaped = "".join(_SPECIAL.get(character, character) for character in " ".join(text.split()))
    return re.sub("-(?=-)", "-{}", escaped).replace(UNDEFINED, "--")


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
    return environment.get_template(template).render(values, render_table=render_table)


def render_table(table: Table, label: str | None = None) -> str:
    return render("table.tex", table=table, groups=[*filter(None, table.groups)], label=label)
