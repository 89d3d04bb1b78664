"""The reproduction report as one HTML page that needs no other file."""

import base64
from collections.abc import Iterator
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from medtokenbudget.report.figures.costs import accuracy_against_cost, frontier
from medtokenbudget.report.figures.routing import curve
from medtokenbudget.report.figures.style import as_svg
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import ORIGIN_NOTES, Results
from medtokenbudget.report.tables.controls import melanoma_recall


def render_page(report: Report, galleries: list[dict[str, Any]], regions: Figure | None) -> str:
    plots = [(results.source, [*_curves(results)]) for results in report.routed]
    if within := report.within:
        wide = {
            "Accuracy against cost": accuracy_against_cost(within) if within.borrowing else None,
            "With a classifier of their own": frontier(within) if within.refitted else None,
            "Final tokens": regions,
        }
        drawn = [(title, _svg_uri(figure), True) for title, figure in wide.items() if figure]
        plots.append((f"{within.source} {within.timed_on}", drawn))
    environment = Environment(
        loader=PackageLoader("medtokenbudget.report.html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    template = environment.get_template("report.html")
    note = ORIGIN_NOTES.get(report.provenance["origin"])
    return template.render(report=report, note=note, plots=plots, galleries=galleries)


def _curves(results: Results) -> Iterator[tuple[str, str, bool]]:
    """Each plot's title, its image, and whether it is wide."""
    measures = {
        "Accuracy (%)": (results.summary, "accuracy"),
        "Macro F1 (%)": (results.summary, "macro_f1"),
        "Lesion retention (%)": (results.summary, "retention"),
        "Melanoma sensitivity (%)": (melanoma_recall(results), "recall"),
    }
    for title, (table, measure) in measures.items():
        if table[measure][table["method"].isin(results.after())].notna().any():
            yield title, _svg_uri(curve(results, table, measure, title)), False


def _svg_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(as_svg(figure)).decode()}"
