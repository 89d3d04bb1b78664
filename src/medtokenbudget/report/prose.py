"""Text about results, from templates. It stops building when the results no longer bear it out.

A template quotes a number as `<< gap(strict, "lats", "random") >>`, and states a finding as
`<% call finding(condition) %>a sentence<% endcall %>`. docs/paper.md has the rest.
"""

from collections.abc import Callable
from functools import cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import FileSystemLoader
from matplotlib.figure import Figure

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.claims import CLAIMS, LEVEL
from medtokenbudget.evaluation.provenance import PUBLISHED
from medtokenbudget.report import latex
from medtokenbudget.report.figures import costs, findings, routing
from medtokenbudget.report.glossary import TERMS
from medtokenbudget.report.recommendation import estimate
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import Results, files_of, one_row
from medtokenbudget.report.table import count, number, with_interval
from medtokenbudget.spreadsheets import read_csv

_STANDINGS = {  # of a difference, by its interval; one that is missing is none of these
    "ahead": lambda gap: gap["low"] > 0,
    "behind": lambda gap: gap["high"] < 0,
    "level": lambda gap: gap["low"] <= 0 <= gap["high"],
}
_PLOTS = {"costs": costs, "findings": findings, "routing": routing}


class Prose:
    def __init__(self, templates: Path, results: Path) -> None:
        self.templates = templates
        self.figures: dict[str, Figure] = {}  # that the templates show, by file name
        self.stale: list[str] = []  # their findings that do not hold
        self._study = cache(lambda name: Report(files_of(results / name)))

    def render(self, name: str) -> str:
        templates = latex.environment(FileSystemLoader(self.templates))
        templates.finalize = partial(_quoted, name, latex.escape if name.endswith(".tex") else str)
        templates.filters["digits"] = lambda value, places: number(_measured(name, value), places)
        templates.tests |= _STANDINGS
        templates.globals |= {"study": self._study, "finding": partial(self._finding, name)}
        templates.globals |= {"gap": _gap, "mean": _mean, "verdict": _verdict, "row": one_row}
        templates.globals |= {"deployed": _deployed, "work": _work, "priors": _priors}
        templates.globals |= {"published": read_csv(PUBLISHED), "CLAIMS": CLAIMS, "TERMS": TERMS}
        templates.globals["LEVEL"] = LEVEL
        return templates.get_template(name).render(_PLOTS, figures=self.figures)

    def check(self) -> None:
        if self.stale:
            raise UserError("The results no longer bear out these findings:" + "".join(self.stale))

    def _finding(self, name: str, holds: bool, *also: bool, caller: Callable[[], str]) -> str:
        sentence = caller()
        if not (holds and all(also)):
            self.stale.append(f"\n  {self.templates / name}: {' '.join(sentence.split())}")
        return sentence


def _gap(
    results: Results, method: str, against: str, measure: str = "macro_f1", budget: float = 0
) -> pd.Series:
    return results.contrast(method, against, budget or results.headline(method), measure)


def _mean(results: Results, method: str, measure: str = "macro_f1", budget: float = 0) -> float:
    return results.over_seeds(method, budget or results.headline(method))[measure]


def _work(results: Results, method: str) -> float:
    return 100 * _mean(results, method, "gflops") / _mean(results, results.unreduced, "gflops")


def _deployed(report: Report, model: str, runtime: str, measure: str) -> pd.Series | float:
    assert report.frontier is not None
    row = one_row(report.frontier, model=model, runtime=runtime)
    return estimate(row, measure) if f"{measure}_low" in row else row[measure]


def _priors(results: Results) -> pd.Series:
    users = results.priors["used_by"].fillna("").str.split()
    return results.priors[users.map(lambda names: "spatial_tome" in names)].iloc[0]


def _verdict(report: Report, claim: str) -> str:
    return one_row(report.claims, claim=claim)["verdict"]


def _quoted(name: str, escape: Callable[[str], str], value: Any) -> str:
    """An estimate comes with its interval, and a difference with its sign."""
    if isinstance(value, pd.Series):
        _measured(name, value["mean"])
        return escape(with_interval(value, sign="+" if "against" in value else "-"))
    if isinstance(value, Integral):
        return count(int(value))
    return escape(number(_measured(name, value)) if isinstance(value, Real) else _text(value))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value)  # a `Number` stays one


def _measured(name: str, value: Any) -> float:
    if pd.isna(value):
        raise UserError(f"{name} quotes a figure that the results do not have.")
    return float(value)
