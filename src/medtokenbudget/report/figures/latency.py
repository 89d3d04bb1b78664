"""Accuracy against latency, for every exported model in every runtime."""

from typing import Any

from matplotlib.figure import Figure

from medtokenbudget.evaluation.frontier import CHOSEN_BY, RUNTIMES, unbeaten
from medtokenbudget.report.figures.style import MUTED, WIDTH, colour, log_x, new_figure
from medtokenbudget.report.reproduction import Report

_MARKERS = dict(zip(RUNTIMES, "os^", strict=True))


def accuracy_against_latency(report: Report, width: float = WIDTH) -> Figure:
    """A colour for each model, and a marker for each runtime."""
    rows, columns = report.frontier, 4 if width == WIDTH else 2
    assert rows is not None
    figure = new_figure(2.9 + 0.17 * (rows["model"].nunique() + 4) / columns, width)
    axes, best = figure.subplots(), unbeaten(rows)
    for model, own in rows.groupby("model", sort=False):
        own, hue = own.sort_values("milliseconds"), colour(report.main, model)
        axes.plot(own["milliseconds"], own[CHOSEN_BY], color=hue, label=report.main.label(model))
        for _, row in own.iterrows():
            axes.plot(row["milliseconds"], row[CHOSEN_BY], _MARKERS[row["runtime"]], color=hue)
    for runtime, label in RUNTIMES.items():
        axes.plot([], [], _MARKERS[runtime], color=MUTED, label=label)
    line: dict[str, Any] = {"color": "0.75", "zorder": 1.5}
    axes.step(best["milliseconds"], best[CHOSEN_BY], where="pre", label="Frontier", **line)
    axes.vlines(best["milliseconds"], best[f"{CHOSEN_BY}_low"], best[f"{CHOSEN_BY}_high"], **line)
    axes.set(xlabel="Milliseconds for one image", ylabel="Validation macro F1 (%)")
    log_x(axes)
    figure.legend(loc="outside upper center", ncols=columns, frameon=False)
    return figure
