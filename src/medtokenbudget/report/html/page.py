"""One HTML page that needs no other file: a study's report, or a model's on new images."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from medtokenbudget.report.assessment import CALIBRATION, Assessment
from medtokenbudget.report.figures.clinical import calibration_plot, reliability_plots, roc_curves
from medtokenbudget.report.figures.latency import accuracy_against_latency
from medtokenbudget.report.figures.routing import curves
from medtokenbudget.report.figures.style import NARROW, as_svg, colour
from medtokenbudget.report.glossary import Glossary
from medtokenbudget.report.html.gallery import Mistake, data_uri
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.summary import Summary
from medtokenbudget.report.tables.controls import flagged_recall

_TRAINED = (
    " {who} learns at budgets from {first_budget:g} to {last_budget:g}, and may do worse at others."
)
_LATENCY = "Macro F1 against time, with 95% intervals."
_CALIBRATION = "On the diagonal, the probabilities are right. Bars are 95% intervals."
_RELIABILITY = (
    "Accuracy against confidence, before calibration. Dots on the diagonal mean that the "
    "probabilities are right. A dot's area is its share of the images."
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


def render_page(
    report: Report,
    galleries: list[dict[str, Any]],
    regions: Figure | None,
    mistakes: Sequence[Mistake] = (),
) -> str:
    plots = {"Budgets": [*_by_budget(report)], "ROC curves and reliability": [*_clinical(report)]}
    if report.within and regions:
        caption = "The tokens that are left after the last block. Dropped patches are black."
        plots["Final tokens"] = [Plot.of(caption, report.within.scope, [regions])]
    latency = None
    if found := report.recommendation:
        figure = accuracy_against_latency(found, NARROW)
        latency = Plot.of(_LATENCY, found.scope(split="validation"), [figure])
    return _render(
        "study.html",
        found.tested if found else None,
        mistakes,
        title=report.provenance["study"]["title"],
        report=report,
        summary=Summary(report),
        latency=latency,
        plots={title: drawn for title, drawn in plots.items() if drawn},
        galleries=galleries,
        colour=partial(colour, report.main),
    )


def render_evaluation(name: str, tested: Assessment, file: str, mistakes: list[Mistake]) -> str:
    title = f"{name} on new images"
    return _render("evaluation.html", tested, mistakes, title=title, file=file)


def _render(
    template: str, tested: Assessment | None, mistakes: Sequence[Mistake], **values: Any
) -> str:
    environment = Environment(
        loader=PackageLoader("medtokenbudget.report.html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    beside = {}  # the plots that go with a section's tables, by its title
    if tested:
        beside[CALIBRATION] = Plot.of(_CALIBRATION, tested.source, [calibration_plot(tested)])
    shared = {"tested": tested, "mistakes": mistakes, "beside": beside}
    return environment.get_template(template).render(
        values | shared, glossary=Glossary(), titles=[]
    )


def _by_budget(report: Report) -> Iterator[Plot]:
    for results in reversed(report.routed):  # strict first
        if len(results.budgets) < 2 or not results.budgeted():
            continue
        measures = {
            "Macro F1": (results.summary, "macro_f1"),
            "Accuracy": (results.summary, "accuracy"),
            "Lesion retention": (results.summary, "retention"),
        }
        if point := results.provenance["study"]["operating_point"]:
            measures[f"{point['class']} sensitivity"] = flagged_recall(results), "recall"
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
