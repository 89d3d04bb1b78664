"""The report's sections on classes, and on what else could explain LATS's results."""

from collections import defaultdict

import pandas as pd

from medtokenbudget.evaluation.by_class import THIRDS
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.statistics import at_headline
from medtokenbudget.report.results import Results
from medtokenbudget.report.table import MINUS, Section, Table, number, with_interval

FEATURED = ("lats", "lats_mask_free", "random", "centre", "oracle")


def control_sections(protocols: list[Results]) -> list[Section]:
    """Those that the study has the methods, masks and classes for."""
    sections = []
    for title, text, build in _SECTIONS:
        tables = [
            t for results in protocols for t in results.sourced(build(results)) if any(t.groups)
        ]
        sections += [Section(title, text, tables)] if tables else []
    return sections


def melanoma_recall(results: Results) -> pd.DataFrame:
    return results.recall[results.recall["class"].str.lower().isin(["mel", "melanoma"])]


def _simpler_methods(results: Results) -> list[Table]:
    measures = ["accuracy", "macro_f1", "retention"]
    rows = []
    for against in results.ran("no_pruning", *results.after("control", "own", "ceiling")):
        cells = [
            with_interval(results.contrast("lats", against, results.budget, m)) for m in measures
        ]
        rows.append([f"LATS {MINUS} {results.label(against)}", *cells])
    caption = f"Differences in points at β = {results.budget:g}, with 95% intervals."
    header = ["", *(MEASURES[measure].heading for measure in measures)]
    return [Table(caption, header, [rows])] if results.ran("lats") else []


def _retention(results: Results) -> list[Table]:
    strata = results.strata
    methods = [m for m in (*FEATURED, *results.own) if m in set(strata["method"])]
    if not methods:
        return []
    overall = [results.over_seeds(method, results.headline(method)) for method in methods]
    images = f"{results.counts['reported_masked'].sum():,}"
    groups = [
        [
            [name, images, *(number(found[measure]) for found in overall)]
            for name, measure in (("All", "retention"), ("Of the oracle's", "retention_of_oracle"))
        ]
    ]
    for by in (*THIRDS, "class"):
        levels = strata[strata["by"] == by].groupby("level", sort=False)
        groups.append(
            [
                [
                    f"{by.capitalize()}: {level}",
                    f"{rows['images'].iloc[0]:,}",
                    *map(number, rows.set_index("method")["retention"][methods]),
                ]
                for level, rows in levels
            ]
        )
    caption = (
        f"Retention (%) at β = {results.budget:g}, by thirds of the lesions' size and distance "
        "from the image's centre, and by class."
    )
    header = ["Lesions", "Images", *map(results.label, methods)]
    return [Table(caption, header, groups)]


def _melanoma(results: Results) -> list[Table]:
    recall = melanoma_recall(results).pivot_table("recall", "method", "budget", sort=False)
    recall = recall.sort_index(axis=1)
    rows = [[results.label(method), *map(number, row)] for method, row in recall.iterrows()]
    header = ["Method", *(f"{budget:g}" for budget in recall.columns)]
    return [Table("Melanoma sensitivity (%) by budget.", header, [rows])]


def _sensitivity(results: Results) -> list[Table]:
    classes, groups = results.provenance["classes"], defaultdict(list)
    for method, rows in at_headline(results.recall, results.budget).groupby("method", sort=False):
        cells = map(number, rows.set_index("class")["recall"].reindex(classes))
        row = [results.label(method), f"{results.headline(method):g}", *cells]
        groups[results.specs[method].after].append(row)
    caption = "Sensitivity (%), as means over seeds. Methods after the backbone come first."
    return [Table(caption, ["Method", "Budget", *classes], [*groups.values()], text_columns=2)]


def _confusion(results: Results) -> list[Table]:
    classes, tables = results.provenance["classes"], []
    for method in results.ran("lats", "no_pruning", *results.own):
        counts = results.classes[results.classes["method"] == method].filter(regex="^as_")
        mean = counts.to_numpy(float).reshape(-1, len(classes), len(classes)).mean(0)
        rows = [[name, *map(number, row)] for name, row in zip(classes, mean, strict=True)]
        caption = (
            f"{results.label(method)} at β = {results.headline(method):g}: images of each class "
            "(rows) by predicted class (columns), as means over seeds."
        )
        tables.append(Table(caption, ["", *classes], [rows]))
    return tables


def _leakage(results: Results) -> list[Table]:
    groups = [
        [
            [
                results.label(method),
                row["class"],
                *(f"{row[side]:,}" for side in ("seen", "unseen")),
                *(number(row[f"recall_{side}"]) for side in ("seen", "unseen")),
                with_interval(row),
            ]
            for _, row in results.leakage[results.leakage["method"] == method].iterrows()
        ]
        for method in results.ran("lats", "no_pruning", *results.own)
    ]
    caption = (
        f"Recall (%) at β = {results.budget:g} on images whose lesion is also in training, and on "
        "the others, with the 95% interval of the difference."
    )
    header = ["Method", "Class", "Seen", "Unseen", "Recall, seen", "Recall, unseen", "Difference"]
    return [Table(caption, header, groups, text_columns=2)]


_SECTIONS = [
    (
        "Simpler methods",
        "Would a fixed central disc, the class token or learned pooling without masks do as well?",
        _simpler_methods,
    ),
    (
        "Which lesions are kept",
        "A large lesion does not fit into a small budget. The oracle reads the mask, and keeps "
        "as much as fits.",
        _retention,
    ),
    (
        "Classes",
        "The share of each class's images that each method classifies rightly.",
        _sensitivity,
    ),
    ("Melanoma", "The share of melanomas that are classified as melanoma.", _melanoma),
    ("Confusion matrices", "Which classes are taken for which.", _confusion),
    (
        "Leakage",
        "A split by image can put one lesion on both sides. Seen and unseen lesions are compared "
        "within one protocol, and class by class. Lesions that were photographed more than once "
        "may differ from the others in more than having been seen.",
        _leakage,
    ),
]
