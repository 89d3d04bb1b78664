"""The report's sections on how far its comparisons can be trusted."""

from collections.abc import Iterator

import pandas as pd

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.results import Results, one_row
from medtokenbudget.report.table import MINUS, Section, Table, count, with_interval

_TRAINING = (
    "A run is still improving if its second half lowered the validation log-loss much or steadily. "
    "No verdict rests on such a run. Under strict, a higher min_steps trains it longer, and more "
    "steps a fine-tuned model. curves.csv has every epoch."
)
_UNEXPLORED = (
    "Experiments on one in {} of these groups chose the design of our own methods, which "
    "flatters them. The differences are therefore also given without those groups."
)


def fairness_sections(results: Results) -> Iterator[Section]:
    if rows := [*_unexplored(results)]:
        caption = f"{MEASURES['macro_f1'].heading}, in points, with 95% intervals."
        table = Table(caption, ["", "Keep", "All groups", "Unexplored groups"], [rows], 2)
        text = _UNEXPLORED.format(results.provenance["study"]["explored_groups"])
        yield Section(
            "Groups that no experiment saw",
            text,
            results.sourced([table]),
            "contrasts.csv and unexplored.csv",
        )
    if len(results.training):
        yield Section("Training", _TRAINING, results.sourced([_training(results)]), "training.csv")


def unfinished(results: Results) -> list[str]:
    """The labels of the methods that have a run which was still improving."""
    if (rows := results.training).empty:
        return []
    return [*map(results.label, rows["method"][rows["still_improving"]].unique())]


def _training(results: Results) -> Table:
    def span(values: pd.Series) -> str:
        return " to ".join(map(count, sorted({values.min(), values.max()})))

    rows = []
    for method, runs in results.training.groupby("method", sort=False):
        spans = map(span, (runs["steps"], runs["epochs"], runs["chosen_epoch"]))
        flagged = runs["still_improving"].sum()
        rows.append([results.label(method), count(len(runs)), *spans, count(flagged)])
    header = ["Method", "Runs", "Steps", "Epochs", "Chosen epoch", "Still improving"]
    return Table(
        "Each seed, fold and classifier is one run. Epochs are numbered from 0.", header, [rows]
    )


def _unexplored(results: Results) -> Iterator[list[str]]:
    if results.unexplored.empty:
        return
    pairs = results.unexplored[["method", "against", "budget"]].drop_duplicates()
    for method, against, budget in pairs.to_numpy():
        if method in results.refitted:
            key = {"method": method, "against": against, "budget": budget, "measure": "macro_f1"}
            both = (one_row(table, **key) for table in (results.contrasts, results.unexplored))
            name = f"{results.label(method)} {MINUS} {results.label(against)}"
            yield [name, f"{budget:g}", *map(with_interval, both)]
