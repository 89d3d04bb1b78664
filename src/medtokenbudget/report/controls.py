"""The report's sections on what else could explain LATS's results."""

import pandas as pd

from medtokenbudget.evaluation.controls import THIRDS
from medtokenbudget.report.document import MEASURES, MINUS, Grid, Section, figure, with_interval
from medtokenbudget.report.results import Results, one_row

FEATURED = ("lats", "lats_mask_free", "random", "centre", "no_pruning", "oracle")


def control_sections(protocols: list[Results]) -> list[Section]:
    """Those that the study has the methods, masks and classes for."""
    sections = []
    for title, text, build in _SECTIONS:
        grids = [grid for results in protocols for grid in build(results) if any(grid.groups)]
        sections += [Section(title, text, grids)] if grids else []
    return sections


def melanoma_recall(results: Results) -> pd.DataFrame:
    return results.recall[results.recall["class"].str.lower().isin(["mel", "melanoma"])]


def _simpler_methods(results: Results) -> list[Grid]:
    measures = ["accuracy", "macro_f1", "retention"]
    rows = []
    for against in results.ran("no_pruning", *results.methods("control", "ceiling")):
        key = {"against": against, "budget": results.budget}
        cells = [with_interval(one_row(results.contrasts, **key, measure=m)) for m in measures]
        rows.append([f"LATS {MINUS} {results.label(against)}", *cells])
    caption = f"Differences in points at β = {results.budget:g}, with 95% intervals."
    header = ["", *(MEASURES[measure] for measure in measures)]
    return [Grid(caption, results.source, header, [rows])] if results.ran("lats") else []


def _retention(results: Results) -> list[Grid]:
    strata = results.strata
    methods = [m for m in FEATURED if m != "no_pruning" and m in set(strata["method"])]
    if not methods:
        return []
    overall = [results.over_seeds(method, results.budget) for method in methods]
    images = f"{results.counts['reported_masked'].sum():,}"
    groups = [
        [
            [name, images, *(figure(found[measure]) for found in overall)]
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
                    *map(figure, rows.set_index("method")["retention"][methods]),
                ]
                for level, rows in levels
            ]
        )
    caption = (
        f"Retention (%) at β = {results.budget:g}, by thirds of the lesions' size and distance "
        "from the image's centre, and by class."
    )
    header = ["Lesions", "Images", *map(results.label, methods)]
    return [Grid(caption, results.source, header, groups)]


def _melanoma(results: Results) -> list[Grid]:
    recall = melanoma_recall(results).pivot_table("recall", "method", "budget", sort=False)
    rows = [[results.label(method), *map(figure, row)] for method, row in recall.iterrows()]
    header = ["Method", *(f"{budget:g}" for budget in recall.columns)]
    return [Grid("Melanoma sensitivity (%) by budget.", results.source, header, [rows])]


def _confusion(results: Results) -> list[Grid]:
    classes, grids = results.provenance["classes"], []
    for method in results.ran("lats", "no_pruning"):
        counts = results.classes[results.classes["method"] == method].filter(regex="^as_")
        mean = counts.to_numpy(float).reshape(-1, len(classes), len(classes)).mean(0)
        rows = [[name, *map(figure, row)] for name, row in zip(classes, mean, strict=True)]
        caption = (
            f"{results.label(method)} at β = {results.budget:g}: images of each class (rows) by "
            "predicted class (columns), as means over seeds."
        )
        grids.append(Grid(caption, results.source, ["", *classes], [rows]))
    return grids


def _leakage(results: Results) -> list[Grid]:
    groups = [
        [
            [
                results.label(method),
                row["class"],
                *(f"{row[side]:,}" for side in ("seen", "unseen")),
                *(figure(row[f"recall_{side}"]) for side in ("seen", "unseen")),
                with_interval(row),
            ]
            for _, row in results.leakage[results.leakage["method"] == method].iterrows()
        ]
        for method in results.ran("lats", "no_pruning")
    ]
    caption = (
        f"Recall (%) at β = {results.budget:g} on images whose lesion is also in training, and on "
        "the others, with the 95% interval of the difference."
    )
    header = ["Method", "Class", "Seen", "Unseen", "Recall, seen", "Recall, unseen", "Difference"]
    return [Grid(caption, results.source, header, groups, text_columns=2)]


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
