"""Setting numbers, users' text and whole tables in LaTeX."""

import re
import unicodedata

from jinja2 import BaseLoader, Environment, PackageLoader, StrictUndefined

from medtokenbudget.report.table import MINUS, UNDEFINED, WRAPPED, Best, Number, Table

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
)
_GREEK += "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SIGNS = {"±": "pm", "≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx", "∞": "infty", "→": "to"}
_SIGNS |= {"\N{MICRO SIGN}": "mu", "\N{MULTIPLICATION SIGN}": "times"}


def _letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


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
    **{_letter(name): f"$\\{name}$" for name in _GREEK.split()},
    **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
    MINUS: "$-$",
}


def escape(text: str) -> str:
    if isinstance(text, Number):
        formula = text.replace(MINUS, "-").replace("±", r"\pm").replace(" [", r"\ [")
        return rf"$\mathbf{{{formula}}}$" if isinstance(text, Best) else f"${formula}$"
    composed = unicodedata.normalize("NFC", " ".join(text.split()))  # macOS saves accents apart
    escaped = "".join(_SPECIAL.get(character, character) for character in composed)
    return re.sub("-(?=-)", "-{}", escaped).replace(UNDEFINED, "--")


def environment(loader: BaseLoader) -> Environment:
    """Its delimiters do not clash with LaTeX's braces."""
    return Environment(
        loader=loader,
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


def render(template: str, **values: object) -> str:
    templates = environment(PackageLoader("medtokenbudget.report"))
    templates.filters |= {"latex": escape, "cell": _cell}
    return templates.get_template(template).render(values, render_table=render_table)


def render_table(table: Table, label: str | None = None) -> str:
    """As several floats if it would not fit on a page."""
    parts = [part for narrow in table.by_columns() for part in narrow.by_rows()]
    return render("table.tex", parts=parts, label=label)


def _cell(text: str) -> str:
    wrapped = len(text) > WRAPPED
    return rf"\parbox[t]{{18em}}{{\raggedright {escape(text)}\strut}}" if wrapped else escape(text)
