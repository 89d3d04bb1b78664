"""A study's report as one HTML page that needs no other file."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from medtokenbudget.report.figures.clinical import reliability_plots, roc_curves
from medtokenbudget.report.figures.costs import every_cost
from medtokenbudget.report.figures.latency import accuracy_against_latency
from medtokenbudget.report.figures.routing import curves
from medtokenbudget.report.figures.style import NARROW, as_svg, colour
from medtokenbudget.report.glossary import Glossary
from medtokenbudget.report.html.gallery import data_uri
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.summary import Summary
from medtokenbudget.report.tables.controls import melanoma_recall

_COST = "Macro F1 against GFLOPs. Each point is one method at one budget."
_AFTER = " Methods after the backbone save nothing, and only the best three of them are drawn."
_TRAINED = (
    " {who} learns at budgets from {first_budget:g} to {last_budget:g}, and may do worse at others."
)
_LATENCY = "Macro F1 against time. Grey bars are the intervals of the models on the frontier."
_RELIABILITY = (
    "Accuracy against confidence. Dots on the diagonal mean that the probabilities are right. "
    "A dot's area is its share of the images."
)


class Plot(NamedTuple):
    caption: str
    source: str
    images: list[str]
    wide: bool

    @classmethod
    def of(cls, caption: str, source: str, figures: Iterable[Figure]) -> "Plot":
        drawn = [*figures]
        images = [data_uri("svg+xml", as_svg(figure, text=True)) for figure in drawn]
        return cls(caption, source, images, any(f.get_figwidth() > NARROW for f in drawn))


def render_page(report: Report, galleries: list[dict[str, Any]], regions: Figure | None) -> str:
    plots = {"Budgets": [*_by_budget(report)], "ROC curves and calibration": [*_clinical(report)]}
    if report.within and regions:
        caption = "The tokens that are left after the last block. Dropped patches are black."
        plots["Final tokens"] = [Plot.of(caption, report.within.scope, [regions])]
    environment = Environment(
        loader=PackageLoader("medtokenbudget.report.html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    return environment.get_template("report.html").render(
        report=report,
        summary=Summary(report),
        frontier=[*_frontier(report)],
        plots={title: own for title, own in plots.items() if own},
        galleries=galleries,
        glossary=Glossary(),
        colour=partial(colour, report.main),
    )


def _frontier(report: Report) -> Iterator[Plot]:
    if report.frontier is not None:
        yield Plot.of(_LATENCY, report.frontier_scope(), [accuracy_against_latency(report, NARROW)])
    if (within := report.within) and within.unreduced:
        yield Plot.of(_COST + _AFTER * bool(within.after()), within.scope, [every_cost(within)])


def _by_budget(report: Report) -> Iterator[Plot]:
    for results in reversed(report.routed):  # strict first
        measures = {
            "Macro F1": (results.summary, "macro_f1"),
            "Accuracy": (results.summary, "accuracy"),
            "Lesion retention": (results.summary, "retention"),
            "Melanoma sensitivity": (melanoma_recall(results), "recall"),
        }
        who = "A model" if results.protocol == "strict" else "LATS"
        trained = _TRAINED.format(who=who, **results.provenance["params"]["lats"])
        for title, (table, measure) in measures.items():
            caption = f"{title} by budget, as means over seeds."
            caption += " Bands are one standard deviation." * (f"{measure}_sd" in table)
            caption += trained if measure != "retention" else ""
            plot = Plot.of(caption, results.scope, curves(results, table, measure, f"{title} (%)"))
            if plot.images:
                yield plot


def _clinical(report: Report) -> Iterator[Plot]:
    for results in [report.main, *report.external]:
        if len(results.roc):
            caption = "ROC curves of each class against the rest."
            yield Plot.of(caption, results.scope, [roc_curves(results)])
            yield Plot.of(_RELIABILITY, results.scope, [reliability_plots(results)])
