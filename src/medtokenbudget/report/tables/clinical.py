"""The report's sections on what a journal asks for: intervals, calibration, and external sets."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from medtokenbudget.evaluation.clinical import BY_CLASS
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.results import Results, one_row
from medtokenbudget.report.table import Column, Section, Table, count, with_interval
from medtokenbudget.report.tables.columns import by_method, mean

_OVERALL = (
    "With 95% intervals. With several seeds, these are means, and the intervals cover training "
    "too. The Brier score is the squared error of the probabilities, from 0 to 2. ECE, the "
    "expected calibration error, is the mean gap in points between confidence and accuracy. For "
    "both, lower is better."
)
_ONE_SCORER = " A scorer before the backbone serves all seeds, so its own randomness is left out."
_BY_CLASS = (
    "Each class against the rest. PPV and NPV, the predictive values, hold only where the class "
    "is as common as it is here."
)
_EXTERNAL = "These images chose nothing. Macro F1 is over the classes that the set has."
_FILES = "intervals.csv and metrics.csv"
_FIRST_FOLD = " The models are those of the first fold."


def clinical_sections(own: Results, external: list[Results]) -> Iterator[Section]:
    if own.intervals.empty:
        return
    overall = _OVERALL + _ONE_SCORER * any(spec.has_scorer for spec in own.specs.values())
    yield Section("Every method, with intervals", overall, own.sourced([_overall(own)]), _FILES)
    yield Section(
        "Clinical measures by class", _BY_CLASS, own.sourced(_by_class(own)), "intervals.csv"
    )
    if tables := [t for one in external for t in one.sourced([_overall(one), *_by_class(one)])]:
        folded = bool(own.provenance["study"]["folds"])
        yield Section(
            "Every method on external sets", _EXTERNAL + _FIRST_FOLD * folded, tables, _FILES
        )


def classifying(results: Results) -> list[list[tuple[str, float]]]:
    """The methods that have probabilities, by stage."""
    scored = set(results.intervals["method"])
    return [[row for row in rows if row[0] in scored] for rows in results.by_stage()]


def _overall(results: Results) -> Table:
    rows = results.intervals[results.intervals["class"].isna()]
    columns: list[Column] = [
        (MEASURES[name].heading, partial(_cell, rows, name, MEASURES[name].decimals))
        for name in ("accuracy", "macro_f1", "auroc", "brier")
    ]
    caption = f"On {count(results.counts['reported'].sum())} images."
    return by_method(
        results, caption, [*columns, mean(results, "ece")], classifying(results), "Budget"
    )


def _by_class(results: Results) -> Iterator[Table]:
    for name, images in results.counts[["class", "reported"]].to_numpy():
        if images:
            rows = results.intervals[results.intervals["class"] == name]
            columns: list[Column] = [(h, partial(_cell, rows, m, 1)) for m, h in BY_CLASS.items()]
            caption = f"{name}: {count(images)} images. In %, with 95% intervals."
            yield by_method(results, caption, columns, classifying(results), "Budget")


def _cell(rows: pd.DataFrame, measure: str, decimals: int, method: str, _: float) -> str:
    return with_interval(one_row(rows, method=method, measure=measure), decimals, sign="-")
