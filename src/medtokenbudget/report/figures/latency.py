"""Accuracy against latency, with a point for each model."""

from matplotlib.figure import Figure

from medtokenbudget.evaluation.frontier import CHOSEN_BY
from medtokenbudget.report.figures.style import WIDTH, distinct, log_x, new_figure
from medtokenbudget.report.recommendation import Recommendation


def accuracy_against_latency(found: Recommendation, width: float = WIDTH) -> Figure:
    rows, columns = found.rows(), 4 if width == WIDTH else 2
    figure = new_figure(2.7 + 0.2 * len(rows) / columns, width)
    axes, points = figure.subplots(), []
    for (_, row), (hue, marker, _) in zip(rows.iterrows(), distinct(), strict=False):
        x, ends = row["milliseconds"], (row[f"{CHOSEN_BY}_{end}"] for end in ("low", "high"))
        axes.vlines(x, *ends, color=hue, linewidth=1)
        points += axes.plot(x, row[CHOSEN_BY], marker, color=hue, markersize=7)
    axes.set(xlabel="Milliseconds for one image", ylabel="Validation macro F1 (%)")
    log_x(axes)
    names = [f"{name} (recommended)" if name == found.model else name for name in rows["model"]]
    figure.legend(points, names, loc="outside upper center", ncols=columns, frameon=False)
    return figure
