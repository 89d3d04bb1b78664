"""The reproduction report as one HTML page that needs no other file."""

import base64
from collections.abc import Iterator
from itertools import cycle

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from medtokenbudget.report.controls import melanoma_recall
from medtokenbudget.report.early import frontier
from medtokenbudget.report.figures import FIXED_COLOURS
from medtokenbudget.report.gallery import Gallery
from medtokenbudget.report.merging_figures import accuracy_against_cost
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import ORIGIN_NOTES, Results
from medtokenbudget.report.style import SECONDARY, as_svg, new_figure
from medtokenbudget.report.verdicts import RULE

DRAWN = ("lats", "random", "tome_post", "centre", "no_pruning", "lats_mask_free", "oracle")


def render_page(report: Report, galleries: list[Gallery], regions: Figure | None) -> str:
    plots = [(results.source, [*_curves(results)]) for results in report.protocols]
    if inside := report.inside:
        wide = {
            "Accuracy against cost": accuracy_against_cost(inside) if inside.methods else None,
            "Early lesion routing": frontier(inside) if inside.refitted else None,
            "Final tokens": regions,
        }
        drawn = [(title, _svg_uri(figure), True) for title, figure in wide.items() if figure]
        plots.append((f"{inside.source} {inside.timed_on}", drawn))
    environment = Environment(
        loader=PackageLoader("medtokenbudget.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    template = environment.get_template("report.html")
    note = ORIGIN_NOTES.get(report.provenance["origin"])
    return template.render(report=report, note=note, rule=RULE, plots=plots, galleries=galleries)


def _curves(results: Results) -> Iterator[tuple[str, str, bool]]:
    """Each plot's title, its image, and whether it is wide."""
    measures = {
        "Accuracy (%)": (results.summary, "accuracy"),
        "Macro F1 (%)": (results.summary, "macro_f1"),
        "Lesion retention (%)": (results.summary, "retention"),
        "Melanoma sensitivity (%)": (melanoma_recall(results), "recall"),
    }
    for title, (table, measure) in measures.items():
        if table[measure].notna().any():
            yield title, _svg_uri(_curve(results, table, measure, title)), False


def _curve(results: Results, table: pd.DataFrame, measure: str, title: str) -> Figure:
    figure, spare = new_figure(height=3.4, width=4.0), cycle(SECONDARY)
    axes = figure.subplots()
    for method in results.ran(*DRAWN) or results.metrics["method"].unique():
        colour = FIXED_COLOURS.get(method) or next(spare)
        if len(rows := table[table["method"] == method].dropna(subset=measure)):
            style = {"lats": "o-", "oracle": ":"}.get(method, "-")
            axes.plot(
                rows["budget"], rows[measure], style, color=colour, label=results.label(method)
            )
    axes.set(xlabel="Token budget β", ylabel=title)
    if axes.lines:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _svg_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(as_svg(figure)).decode()}"
