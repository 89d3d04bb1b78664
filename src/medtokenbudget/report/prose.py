"""Text about results, from templates. It marks what the results no longer bear out.

A template quotes a number as `<< gap(strict, "lats", "random") >>`, and states a finding as
`<% call finding(condition) %>a sentence<% endcall %>`. docs/paper.md has the rest.
"""

import re
from collections.abc import Callable
from functools import cache, partial, wraps
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import FileSystemLoader
from matplotlib.figure import Figure

from medtokenbudget.evaluation.claims import LEVEL, MARGIN
from medtokenbudget.evaluation.provenance import PUBLISHED
from medtokenbudget.methods.registry import UNREDUCED
from medtokenbudget.report import latex
from medtokenbudget.report.absent import Absent, Lenient, is_absent
from medtokenbudget.report.figures import latency, methods
from medtokenbudget.report.glossary import TERMS
from medtokenbudget.report.recommendation import estimate
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import Results, files_of, one_row
from medtokenbudget.report.table import count, number, with_interval
from medtokenbudget.report.tables.published import our_figure, published_gap
from medtokenbudget.spreadsheets import read_csv

TEMPLATES, PAPER = Path("paper/prose"), "paper.tex"
HOLDS, FAILS, UNCHECKED = "holds", "no longer borne out", "not checked, for lack of a figure"
_LACKING = "[figure missing]"
_STANDINGS = {  # of a difference, by its interval
    "ahead": lambda gap: gap["low"] > 0,
    "not_ahead": lambda gap: gap["low"] <= 0,  # `is not ahead` would hold of an absent one
    "behind": lambda gap: gap["high"] < 0,
    "level": lambda gap: gap["low"] <= 0 <= gap["high"],
}
_PLOTS = {"sketch": methods.sketch, "against_time": latency.across_studies}


class Finding(NamedTuple):
    template: str
    standing: str  # HOLDS, FAILS or UNCHECKED
    sentence: str

    def __str__(self) -> str:
        return f"{TEMPLATES / self.template}: {self.standing}: {self.sentence}"


class Prose:
    def __init__(self, templates: Path, results: Path, studies: list[str]) -> None:
        self.templates, self.studies = templates, studies
        # Rendering fills these three.
        self.figures: dict[str, Figure | Absent] = {}  # that the templates show, by file name
        self.findings: list[Finding] = []
        self.lacking: list[str] = []  # the places that quote a figure which the results lack
        self._study = cache(lambda name: Report(files_of(results / name)))

    def render_all(self) -> dict[str, str]:
        """The paper and the pages, by the names of their templates."""
        pages = sorted(page.relative_to(self.templates) for page in self.templates.rglob("*.md"))
        return {name: self.render(name) for name in (PAPER, *map(Path.as_posix, pages))}

    def render(self, name: str) -> str:
        tex = name.endswith(".tex")
        templates = latex.environment(FileSystemLoader(self.templates))
        templates.undefined, templates.context_class = Absent, Lenient
        templates.finalize = partial(_quoted, latex.escape if tex else str)
        templates.filters["digits"] = number
        for computed in ("digits", "abs", "int", "round", "length", "min", "max"):
            templates.filters[computed] = _unless_absent(templates.filters[computed])
        templates.tests |= _STANDINGS
        templates.globals |= {"study": self._study, "finding": partial(self._finding, name)}
        templates.globals |= {"gap": _gap, "mean": _mean, "verdict": _verdict, "row": one_row}
        templates.globals |= {"deployed": _deployed, "work": _work, "priors": _priors}
        templates.globals |= {"our_figure": our_figure, "published_gap": published_gap}
        templates.globals |= {"published": read_csv(PUBLISHED), "TERMS": TERMS}
        templates.globals |= {"LEVEL": LEVEL, "MARGIN": MARGIN, "all_studies": self.studies}
        text = templates.get_template(name).render(_PLOTS, figures=self.figures)
        for line in text.splitlines():
            if _LACKING in line:
                self.lacking.append(f"{TEMPLATES / name}: {_excerpt(line)}")
        return text.replace(_LACKING, r"\lacking{}" if tex else f"**{_LACKING}**")

    def _finding(self, name: str, first: Any, *also: Any, caller: Callable[[], str]) -> str:
        sentence, conditions = caller(), (first, *also)
        if all(conditions):
            standing = HOLDS
        elif all(holds or isinstance(holds, Absent) for holds in conditions):
            standing = UNCHECKED
        else:
            standing = FAILS
        self.findings.append(Finding(name, standing, " ".join(sentence.split())))
        return sentence if standing == HOLDS else _marked(sentence, standing, name.endswith(".tex"))


def _marked(sentence: str, note: str, tex: bool) -> str:
    """No mark encloses the sentence, which may run over paragraphs or a table's cells."""
    words = re.sub(r"(\s|\\\\|\|)+$", "", sentence)  # the note stays in its paragraph or row
    ending = sentence.removeprefix(words)
    if tex:
        return rf"\stale{{}}{words}\stalenote{{{note}}}{ending}"
    struck = re.sub(r"[^\s|]([^|\n]*[^\s|])?", r"~~\g<0>~~", words)
    return f"{struck} [{note}]{ending}"


def _excerpt(line: str) -> str:
    """Enough words around a line's first missing figure to find the place by."""
    before, _, after = re.sub(r"\\stale(note)?\{.*?\}|~~", "", line).partition(_LACKING)
    return " ".join([*before.split()[-8:], _LACKING, *after.split()[:6]])


def _unless_absent(apply: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's own filters would make 0 of NaN, or pass over it."""

    @wraps(apply)  # which keeps Jinja's note on whether to pass the environment first
    def applied(*arguments: Any) -> Any:
        lists = (argument for argument in arguments if isinstance(argument, list))
        return Absent() if any(map(is_absent, chain(arguments, *lists))) else apply(*arguments)

    return applied


def _gap(
    results: Results, method: str, against: str, measure: str = "macro_f1", budget: float = 0
) -> pd.Series:
    return results.contrast(method, against, budget or results.headline(method), measure)


def _mean(results: Results, method: str, measure: str = "macro_f1", budget: float = 0) -> float:
    return results.over_seeds(method, budget or results.headline(method))[measure]


def _work(results: Results, method: str) -> float:
    return 100 * _mean(results, method, "gflops") / _mean(results, results.unreduced, "gflops")


def _deployed(report: Report, model: str, runtime: str, measure: str, test_set: str = "") -> Any:
    if not (found := report.recommendation):
        return Absent()
    if not test_set:
        row = one_row(found.frontier, model=model, runtime=runtime)
        return estimate(row, measure) if f"{measure}_low" in row else row[measure]
    if (table := found.measures) is None:
        return Absent()
    overall = table[table["by"].isna() & table["class"].isna()]
    if measure.endswith("_lead"):
        overall = overall.assign(against=UNREDUCED)
    return one_row(overall, model=model, runtime=runtime, measure=measure, test_set=test_set)


def _priors(results: Results) -> pd.Series:
    users = results.priors["used_by"].fillna("").str.split()
    return results.priors[users.map(lambda names: "spatial_tome" in names)].iloc[0]


def _verdict(report: Report, claim: str) -> str:
    return one_row(report.claims, claim=claim)["verdict"]


def _quoted(escape: Callable[[str], str], value: Any) -> str:
    """An estimate comes with its interval, and a difference with its sign."""
    if is_absent(value):
        return _LACKING
    if isinstance(value, pd.Series):
        return escape(with_interval(value, sign="+" if "against" in value else "-"))
    if isinstance(value, Integral):
        return count(int(value))
    return escape(number(float(value)) if isinstance(value, Real) else _text(value))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value)  # a `Number` stays one
