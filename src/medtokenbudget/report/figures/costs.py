"""Accuracy against cost, for the methods that save the backbone's work."""

from matplotlib.figure import Figure

from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.report.figures.style import log_x, new_figure, styled
from medtokenbudget.report.results import Results
from medtokenbudget.report.tables.columns import SCORES


def accuracy_against_cost(results: Results) -> Figure:
    costs = ["gflops"] if results.speed is None else ["gflops", "speed_up"]
    return _draw(results, results.merging, [(cost, "accuracy") for cost in costs], bands=False)


def frontier(results: Results) -> Figure:
    """Bands are the 95% intervals of the difference from the unreduced model."""
    cost = "gflops" if results.speed is None else "speed_up"
    return _draw(results, results.refitted, [(cost, measure) for measure in SCORES], bands=True)


def _draw(
    results: Results, methods: list[str], panels: list[tuple[str, str]], bands: bool
) -> Figure:
    """In each panel of a cost and a measure, a line runs through one method's values of `keep`."""
    figure = new_figure(height=3.3)
    full = results.over_seeds(results.unreduced, 1.0)
    grid = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (cost, measure) in zip(grid, panels, strict=True):
        for method, style in styled(results, methods):
            rows = results.summary[results.summary["method"] == method]
            axes.plot(rows[cost], rows[measure], **style)
            if bands:
                keeps = rows["budget"]
                gaps = [results.contrast(method, results.unreduced, k, measure) for k in keeps]
                band = ([full[measure] + gap[end] for gap in gaps] for end in ("low", "high"))
                axes.fill_between(rows[cost], *band, color=style["color"], alpha=0.15, linewidth=0)
        axes.axhline(full[measure], color="k", linewidth=0.6, linestyle=":")
        axes.plot(full[cost], full[measure], "k*", ms=9, label=results.label(results.unreduced))
        xlabel = "GFLOPs per image" if cost == "gflops" else results.speed_up
        axes.set(xlabel=xlabel, ylabel=f"{MEASURES[measure].heading} (%)")
        log_x(axes)
    legend = grid[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
    return figure
