"""The reproduction report as one HTML page that needs no other file. R images, N patches."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget.data.omissions import describe
from medtokenbudget.evaluation.predictions import Prediction
from medtokenbudget.report.figures.clinical import reliability_plots, roc_curves
from medtokenbudget.report.figures.costs import accuracy_against_cost, frontier
from medtokenbudget.report.figures.examples import choose_examples
from medtokenbudget.report.figures.latency import accuracy_against_latency
from medtokenbudget.report.figures.routing import curve
from medtokenbudget.report.figures.style import as_svg
from medtokenbudget.report.pictures import Pictures
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import ORIGIN_NOTES, Results
from medtokenbudget.report.tables.controls import melanoma_recall

DROPPED, KEPT, MERGED = range(3)
Fates = dict[str, dict[float, NDArray[Any]]]  # by label and budget, [R, N] of the three above
_AFTER = "The first seed's selections. Dropped patches are dark."
_WITHIN = "The patches after the last block. Dropped ones are dark, and merged ones blue."


def render_page(report: Report, galleries: list[dict[str, Any]], regions: Figure | None) -> str:
    plots = [(results.source, [*_curves(results)]) for results in report.routed]
    if within := report.within:
        wide = {
            "Accuracy against cost": accuracy_against_cost(within) if within.borrowing else None,
            within.refitted_title: frontier(within) if within.refitted else None,
            "Final tokens": regions,
        }
        drawn = [(title, _uri("svg+xml", as_svg(f)), True) for title, f in wide.items() if f]
        plots.append((f"{within.source} {within.timed_on}", drawn))
    if report.frontier is not None:
        plot = _uri("svg+xml", as_svg(accuracy_against_latency(report)))
        plots.append((report.frontier_source(), [("Accuracy against latency", plot, True)]))
    for results in [report.main, *report.external]:
        if len(results.roc):
            both = {"ROC curves": roc_curves, "Reliability": reliability_plots}
            drawn = [
                (title, _uri("svg+xml", as_svg(f(results))), True) for title, f in both.items()
            ]
            plots.append((f"ROC curves by class, and reliability. {results.source}", drawn))
    environment = Environment(
        loader=PackageLoader("medtokenbudget.report.html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    template = environment.get_template("report.html")
    note = ORIGIN_NOTES.get(report.provenance["origin"])
    notes = {"note": note, "left_out": describe(report.provenance["left_out"])}
    return template.render(notes, report=report, plots=plots, galleries=galleries)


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
            yield title, _uri("svg+xml", as_svg(curve(results, table, measure, title))), False


def gallery(pictures: Pictures, after: bool) -> dict[str, Any] | None:
    """Of the first seed. The images are chosen as for Figure 3, by the first method shown."""
    results, fates = pictures.results, {}
    for method, by_budget in pictures.predictions(after).items():
        found = {budget: f for budget, p in by_budget.items() if (f := _fates(p)) is not None}
        if any((fate != KEPT).any() for fate in found.values()):
            fates[method] = found
    if not fates:
        return None
    leads = {m: spec.role == "lats" or spec.has_scorer for m, spec in results.specs.items()}
    order = sorted(fates, key=lambda method: not leads[method])
    first, start = fates[order[0]], results.headline(order[0])
    ranked = after or leads[order[0]]
    chosen = choose_examples(first[start] == KEPT, pictures.lesions & ranked)
    labelled = {results.label(method): fates[method] for method in order}
    return {
        "place": "after the backbone" if after else "inside the backbone",
        "legend": _AFTER if after else _WITHIN,
        "source": results.source,
        "ranked_by": results.label(order[0]) if ranked else None,
        "budgets": list(first),
        "start": start,
        "images": [_image(title, index, labelled, pictures) for title, index in chosen],
    }


def _fates(prediction: Prediction) -> NDArray[Any] | None:
    """[R, N]"""
    if prediction.owners is None:
        return None if prediction.kept is None else prediction.kept[0]
    owners = prediction.owners[0]
    sizes = np.stack([np.bincount(row)[row] for row in owners + 1])
    return np.select([owners < 0, sizes > 1], [DROPPED, MERGED], KEPT)


def _image(title: str, index: int, fates: Fates, pictures: Pictures) -> dict[str, Any]:
    lesion = pictures.lesion(index)
    jpeg = io.BytesIO()
    Image.fromarray(pictures.pixels(index)).save(jpeg, "JPEG", quality=85)
    return {
        "title": title,
        "name": pictures.name(index),
        "uri": _uri("jpeg", jpeg.getvalue()),
        "lesion": None if lesion is None else _digits(lesion),
        "kept": {label: [_digits(f[index]) for f in own.values()] for label, own in fates.items()},
    }


def _digits(fates: NDArray[Any]) -> str:
    return "".join(map(str, fates.astype(int)))


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
