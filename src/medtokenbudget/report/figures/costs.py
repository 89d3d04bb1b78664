"""Accuracy against cost, for the methods that save the backbone's work."""

from itertools import cycle

from matplotlib.figure import Figure

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.figures.style import ROLE_COLOURS, SECONDARY, new_figure, plain_log_axis
from medtokenbudget.report.results import Results
from medtokenbudget.report.tables.savings import SCORES


def accuracy_against_cost(results: Results) -> Figure:
    """A line runs through one method's values of `keep`."""
    panels = {"gflops": "GFLOPs per image"}
    if results.speed is not None:
        panels["images_per_second"] = "Images a second"
    figure, name = new_figure(height=3.5), results.unreduced
    full = results.over_seeds(name, 1.0)
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (cost, title) in zip(grid, panels.items(), strict=True):
        spare, markers = cycle(SECONDARY), cycle("os^vDPX")
        for method in results.borrowing:
            rows = results.summary[results.summary["method"] == method]
            accent = ROLE_COLOURS.get(results.specs[method].role)
            style = {"color": accent or next(spare), "zorder": 2 + bool(accent)}
            label = results.label(method)
            axes.plot(rows[cost], rows["accuracy"], marker=next(markers), label=label, **style)
        axes.plot(full[cost], full["accuracy"], "k*", ms=9, label=results.label(name))
        axes.set_xlabel(title)
        plain_log_axis(axes)
    grid[0].set_ylabel("Accuracy (%)")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def frontier(results: Results) -> Figure:
    """Bands are the 95% intervals of the difference from the unreduced model."""
    cost = "gflops" if results.speed is None else "speed_up"
    figure, name = new_figure(height=3.0), results.unreduced
    full = results.over_seeds(name, 1.0)
    grid = figure.subplots(1, len(SCORES))
    for axes, measure in zip(grid, SCORES, strict=True):
        spare = cycle(SECONDARY)
        for method in results.refitted:
            rows = results.summary[results.summary["method"] == method]
            colour = ROLE_COLOURS.get(results.specs[method].role) or next(spare)
            gaps = [results.contrast(method, name, keep, measure) for keep in rows["budget"]]
            band = ([full[measure] + gap[end] for gap in gaps] for end in ("low", "high"))
            axes.fill_between(rows[cost], *band, color=colour, alpha=0.15, linewidth=0)
            axes.plot(rows[cost], rows[measure], "o-", color=colour, label=results.label(method))
        axes.axhline(full[measure], color="k", linewidth=0.6, linestyle=":")
        axes.plot(full[cost], full[measure], "k*", ms=9, label=results.label(name))
        axes.set_xlabel("GFLOPs per image" if cost == "gflops" else "Speed-up")
        axes.set_ylabel(f"{MEASURES[measure].heading} (%)")
        plain_log_axis(axes)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
