"""Accuracy against latency, with a point for each model."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from medtokenbudget.evaluation.frontier import CHOSEN_BY
from medtokenbudget.report.figures.style import WIDTH, distinct, log_x, new_figure
from medtokenbudget.report.recommendation import Recommendation, estimate
from medtokenbudget.report.reproduction import Report

_TIME = "Milliseconds for one image"


def accuracy_against_latency(found: Recommendation, width: float = WIDTH) -> Figure:
    rows, columns = found.rows(), 4 if width == WIDTH else 2
    figure = new_figure(2.7 + 0.2 * len(rows) / columns, width)
    axes, points = figure.subplots(), []
    for (_, row), look in zip(rows.iterrows(), distinct(), strict=False):
        points.append(_point(axes, row["milliseconds"], estimate(row, CHOSEN_BY), look))
    axes.set(xlabel=_TIME, ylabel="Validation macro F1 (%)")
    names = [f"{name} (recommended)" if name == found.model else name for name in rows["model"]]
    figure.legend(points, names, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def across_studies(reports: Mapping[str, Report], names: Mapping[str, str]) -> Figure:
    """A panel for each title in `reports`, of the `names`' models as fp32 ONNX files.

    Scores are over all seeds and folds if every model has those, and else the frontier's own.
    """
    figure, points = new_figure(height=2.9), {}
    looks = dict(zip(names, distinct(), strict=False))
    for place, (title, report) in enumerate(reports.items(), 1):
        if not isinstance(report.frontier, pd.DataFrame):
            raise LookupError(f"{title} has no frontier")
        axes = figure.add_subplot(1, len(reports), place, title=title, xlabel=_TIME)
        rows = report.frontier.query("runtime == 'onnx'").set_index("model").filter(names, axis=0)
        is_pooled = rows.index.isin(report.main.specs).all()
        for model, row in rows.iterrows():
            score = report.main.score(model) if is_pooled else estimate(row, "macro_f1")
            points[model] = _point(axes, row["milliseconds"], score, looks[model])
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))  # a panel has room for few
    figure.axes[0].set_ylabel("Test macro F1 (%)")
    legend = {names[model]: points[model] for model in names if model in points}
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _point(axes: Axes, milliseconds: float, score: pd.Series, look: tuple[str, ...]) -> Line2D:
    hue, marker, _ = look
    axes.vlines(milliseconds, score["low"], score["high"], color=hue, linewidth=1)
    log_x(axes)
    return axes.plot(milliseconds, score["mean"], marker, color=hue, markersize=7)[0]
