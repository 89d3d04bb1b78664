"""ROC curves, and plots of how far probabilities hold."""

import math
import textwrap
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from medtokenbudget.report.assessment import Assessment
from medtokenbudget.report.figures.style import (
    MUTED,
    NARROW,
    SECONDARY,
    WIDTH,
    distinct,
    new_figure,
)
from medtokenbudget.report.results import Results

COLUMNS = 4
_ENDS = -4, 104  # so that the frame hides no curve
MOST_NAMED = 24  # classes; more have no legend, since their colours could not be told apart


def roc_curves(results: Results) -> Figure:
    """Each class against the rest."""
    names = results.roc["class"].unique()
    # A class looks the same on every test set, and an external set may join some.
    joined = (
        n for found in results.provenance["external"].values() for n in found["study_classes"]
    )
    looks = dict(
        zip(dict.fromkeys([*results.provenance["classes"], *joined]), distinct(), strict=False)
    )
    figure = new_figure(height=1)
    for axes, rows in _panels(figure, results, results.roc, "False alarms (%)", "Sensitivity (%)"):
        for name, own in rows.groupby("class", sort=False):
            x, y = [0, *(100 - own["specificity"])], [0, *own["sensitivity"]]
            axes.plot(x, y, color=looks[name][0], linestyle=looks[name][2], linewidth=1)
    if 0 < len(names) <= MOST_NAMED:
        labels = [f" {name}"[:30] for name in names]  # a leading underscore would hide one
        figure.legend(axes.lines[1:], labels, loc="outside upper center", ncols=4, frameon=False)
    return figure


def reliability_plots(results: Results) -> Figure:
    """On the diagonal, probabilities are right. A dot's area is its share of the images."""
    figure, table = new_figure(height=1), results.reliability
    for axes, rows in _panels(figure, results, table, "Confidence (%)", "Accuracy (%)"):
        areas = 2 + 80 * rows["images"] / rows["images"].sum()
        axes.scatter(rows["confidence"], rows["accuracy"], areas, color=SECONDARY[0], lw=0)
    return figure


def calibration_plot(tested: Assessment) -> Figure:
    figure, bins = new_figure(3, NARROW), tested.reliability()
    axes = figure.add_subplot(xlim=_ENDS, ylim=_ENDS, xlabel="Expected (%)", ylabel="Observed (%)")
    axes.plot([0, 100], [0, 100], color=MUTED, linewidth=0.8, linestyle=":")
    axes.vlines(bins["expected"], bins["low"], bins["high"], color=SECONDARY[0], linewidth=1)
    axes.plot(bins["expected"], bins["mean"], "o", color=SECONDARY[0])
    return figure


def _panels(
    figure: Figure, results: Results, table: pd.DataFrame, x: str, y: str
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    methods = table.groupby("method", sort=False)
    columns = max(2, min(COLUMNS, len(methods)))
    rows = max(1, math.ceil(len(methods) / columns))
    figure.set_figheight(0.9 + rows * min(WIDTH / columns, 2.2))
    for index, (method, own) in enumerate(methods):
        axes = figure.add_subplot(rows, columns, index + 1, xlim=_ENDS, ylim=_ENDS)
        axes.plot([0, 100], [0, 100], color=MUTED, linewidth=0.5, linestyle=":")
        axes.set_title(textwrap.fill(results.label_at(method, own["budget"].iloc[0]), 22), size=7)
        left, lowest = index % columns == 0, index >= len(methods) - columns
        axes.set(xticks=[0, 50, 100], yticks=[0, 50, 100], xlabel=x * lowest, ylabel=y * left)
        axes.tick_params(labelleft=left, labelbottom=lowest, labelsize=7)
        yield axes, own
