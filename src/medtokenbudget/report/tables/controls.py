"""The report's sections on classes, and on what else could explain LATS's results."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from medtokenbudget.evaluation.claims import BUDGET
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.statistics import HEADLINE
from medtokenbudget.evaluation.subgroups import OURS, THIRDS
from medtokenbudget.report.recommendation import with_ends
from medtokenbudget.report.results import Results, one_row
from medtokenbudget.report.table import MINUS, Column, Section, Table, count, number, with_interval
from medtokenbudget.report.tables.clinical import classifying
from medtokenbudget.report.tables.columns import SCORES, by_method

FEATURED = ("lats", "lats_mask_free", "random", "centre", "oracle")


def control_sections(protocols: list[Results]) -> Iterator[Section]:
    """Those that the study has the methods, masks and classes for."""
    for build, (title, text, files) in _SECTIONS.items():
        tables = [table for results in protocols for table in results.sourced(build(results))]
        if filled := [table for table in tables if any(table.groups)]:
            yield Section(title, text, filled, files)


def flagged_recall(results: Results) -> pd.DataFrame:
    """Of the class that the operating point names, if there is one."""
    point = results.provenance["study"]["operating_point"] or {"class": None}
    return results.recall[results.recall["class"] == point["class"]]


def _simpler_methods(results: Results) -> list[Table]:
    def row(against: str, budget: float) -> list[str]:
        gaps = (results.contrast("lats", against, budget, measure) for measure in HEADLINE)
        return [f"LATS {MINUS} {results.label(against)}", *map(with_interval, gaps)]

    def table(budget: float) -> Table:
        caption = f"Differences in points at β = {budget:g}, with 95% intervals."
        return Table(caption, header, [[row(against, budget) for against in others]])

    others = results.ran("no_pruning", *results.after("control", "related", "own", "ceiling"))
    header = ["", *(MEASURES[measure].heading for measure in HEADLINE)]
    judged = results.provenance["study"]["claim_budget"]
    budgets = dict.fromkeys([results.budget, *[judged] * (judged != BUDGET)])
    return [*map(table, budgets)] if results.ran("lats") else []


def _label_leak(results: Results) -> list[Table]:
    gaps = results.contrasts[results.contrasts["method"].isin(["redi", "redi_oracle"])]
    groups: dict[float, list[list[str]]] = {}
    for method, against, budget in (
        gaps[["method", "against", "budget"]].drop_duplicates().to_numpy()
    ):
        found = (results.contrast(method, against, budget, measure) for measure in SCORES)
        name = f"{results.label(method)} {MINUS} {results.label(against)}"
        groups.setdefault(budget, []).append([name, f"{budget:g}", *map(with_interval, found)])
    header = ["", "β", *(MEASURES[measure].heading for measure in SCORES)]
    return [Table("Differences in points, with 95% intervals.", header, [*groups.values()], 2)]


def _retention(results: Results) -> list[Table]:
    strata = results.strata
    retaining = {*strata.dropna(subset="retention")["method"]}
    methods = [m for m in (*FEATURED, *results.own) if m in retaining]
    if not methods:
        return []
    overall = [results.over_seeds(method, results.headline(method)) for method in methods]
    images = count(results.counts["reported_masked"].sum())
    whole = {"All": "retention", "All, as a share of what fits": "retention_of_oracle"}
    groups = [[[name, images, *(number(own[m]) for own in overall)] for name, m in whole.items()]]
    for by in (*THIRDS, "class"):
        groups.append([])
        for level, rows in strata[strata["by"] == by].groupby("level", sort=False):
            cells = map(number, rows.set_index("method")["retention"][methods])
            images = count(rows["images"].iloc[0])
            groups[-1].append([f"{by.capitalize()}: {level}", images, *cells])
    caption = (
        f"Retention (%) at β = {results.budget:g}, by thirds of the lesions' size and distance "
        "from the image's centre, and by class."
    )
    header = ["Lesions", "Images", *map(results.label, methods)]
    return [Table(caption, header, groups)]


def _recall_by_budget(results: Results) -> list[Table]:
    if (rows := flagged_recall(results)).empty or not results.budgeted():
        return []
    recall = rows.pivot_table("recall", "method", "budget", sort=False).sort_index(axis=1)
    cells = [[results.label(method), *map(number, row)] for method, row in recall.iterrows()]
    header = ["Method", *(f"{budget:g}" for budget in recall.columns)]
    return [Table(f"Sensitivity (%) for {rows['class'].iloc[0]}, by budget.", header, [cells])]


def _sensitivity(results: Results) -> list[Table]:
    def cell(name: str, method: str, budget: float) -> str:
        own = results.recall[results.recall["class"] == name]
        return number(one_row(own, method=method, budget=budget)["recall"])

    columns: list[Column] = [(name, partial(cell, name)) for name in results.provenance["classes"]]
    scored = set(results.recall["method"])
    groups = [[row for row in rows if row[0] in scored] for rows in results.by_stage()]
    caption = "Sensitivity (%), as means over seeds."
    return [by_method(results, caption, columns, groups, "Budget")]


def _confusion(results: Results) -> list[Table]:
    classes, tables = results.provenance["classes"], []
    for method in results.ran("lats", "no_pruning", *results.own):
        counts = results.classes[results.classes["method"] == method]
        counts = counts[[f"as_{name}" for name in classes]]  # an external set may add others
        mean = counts.to_numpy(float).reshape(-1, len(classes), len(classes)).mean(0)
        rows = [[name, *map(number, row)] for name, row in zip(classes, mean, strict=True)]
        caption = (
            f"{results.label_at(method, results.headline(method))}: images of each class "
            "(rows) by predicted class (columns), as means over seeds."
        )
        tables.append(Table(caption, ["", *classes], [rows]))
    return tables


def _subgroups(results: Results) -> list[Table]:
    def cell(rows: pd.DataFrame, level: str, method: str, _: float) -> str:
        return with_ends(one_row(rows, level=level, method=method), "macro_f1")

    tables = []
    for by, rows in results.strata[results.strata["images"] > 0].groupby("by", sort=False):
        if by not in OURS:
            columns: list[Column] = [(n, partial(cell, rows, n)) for n in rows["level"].unique()]
            caption = f"Macro F1 by {by}, in %, with 95% intervals."
            tables.append(by_method(results, caption, columns, classifying(results), "Budget"))
    return tables


def _leakage(results: Results) -> list[Table]:
    groups: list[list[list[str]]] = []
    for method in results.ran("lats", "no_pruning", *results.own):
        groups.append([])
        for _, row in results.leakage[results.leakage["method"] == method].iterrows():
            sides = [*map(count, row[["seen", "unseen"]]), *map(number, row.filter(like="recall_"))]
            groups[-1].append([results.label(method), row["class"], *sides, with_interval(row)])
    caption = (
        f"Recall (%) at β = {results.budget:g} on images whose lesion is also in training, and on "
        "the others, with the 95% interval of the difference."
    )
    header = ["Method", "Class", "Seen", "Unseen", "Recall, seen", "Recall, unseen", "Difference"]
    return [Table(caption, header, groups, text_columns=2)]


_SECTIONS = {
    _simpler_methods: (
        "Simpler methods",
        "Would a fixed central disc, the class token or learned pooling without masks do as well?",
        "contrasts.csv",
    ),
    _label_leak: (
        "REDI's ranking",
        "REDI ranks patches by how typical they are of the image's true class, which a new "
        "image does not come with. Plain REDI here takes the class that Patch mean predicts, and "
        "that head classifies. Any lead with the true class is what the label gives away.",
        "contrasts.csv",
    ),
    _retention: (
        "Which lesions are kept",
        "A large lesion does not fit into a small budget. The oracle reads the mask, and keeps "
        "as much as fits. Patches are pooled over images, so large lesions count more.",
        "strata.csv and metrics.csv",
    ),
    _sensitivity: (
        "Classes",
        "The share of each class's images that each method gets right.",
        "recall.csv",
    ),
    _recall_by_budget: (
        "The class to find",
        "By the most probable class, and not by a threshold.",
        "recall.csv",
    ),
    _confusion: ("Confusion matrices", "Which classes are taken for which.", "classes.csv"),
    _subgroups: ("Every method by subgroup", "Means over seeds.", "strata.csv"),
    _leakage: (
        "Leakage",
        "A split by image can put one lesion on both sides. Seen and unseen lesions are compared "
        "within one protocol, and class by class. Lesions that were photographed more than once "
        "may differ from the others in more than having been seen.",
        "leakage.csv",
    ),
}
