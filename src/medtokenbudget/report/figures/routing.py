"""The plots of routing after the backbone: Figures 1 and 2, and the page's curves."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from medtokenbudget.methods.budgets import token_count
from medtokenbudget.report.figures import style
from medtokenbudget.report.figures.style import ACCENT, MUTED, NARROW, SECONDARY, new_figure
from medtokenbudget.report.results import Results

TIMES = "\N{MULTIPLICATION SIGN}"


def overview(results: Results) -> Figure:
    size, classes = results.provenance["study"]["image_size"], len(results.provenance["classes"])
    patches = int(results.lesions["patches"].iloc[0])
    kept = token_count(results.budget, patches)
    stages = [  # title, detail, whether it is trained
        ("Image", f"{size} {TIMES} {size}\npixels", False),
        ("Frozen ViT", f"{patches} tokens;\nentropy, norm\nand contrast", False),
        ("LATS", "a score for\neach token", True),
        ("Top-K router", f"3 {TIMES} 3 smoothing;\nkeeps {kept}\nat β = {results.budget:g}", False),
        ("Head", f"mean of the kept\ntokens to\n{classes} classes", True),
    ]
    figure = new_figure(height=1.75)
    axes = figure.subplots()
    axes.set(xlim=(-0.5, len(stages) - 0.5), ylim=(-0.8, 0.6))
    axes.set_axis_off()
    arrow = {"arrowstyle": "-|>", "color": MUTED, "shrinkA": 0, "shrinkB": 0}
    for x, (title, detail, trained) in enumerate(stages):
        colour = ACCENT if trained else SECONDARY[0]
        box = FancyBboxPatch((x - 0.38, -0.45), 0.76, 0.95, "round,pad=0.03")
        box.set(edgecolor=colour, facecolor=(*colour, 0.1))
        axes.add_patch(box)
        axes.text(x, 0.32, title, ha="center", va="center", weight="bold", size=8.5)
        axes.text(x, -0.12, detail, ha="center", va="center", size=7.5)
        if trained:
            axes.text(x, -0.6, "trained", ha="center", va="top", size=7.5, color=ACCENT)
    for left, right in pairwise(range(len(stages))):
        axes.annotate("", (right - 0.41, 0), (left + 0.41, 0), arrowprops=arrow)
    return figure


def families(results: Results) -> dict[str, list[str]]:
    """All methods after the backbone and the user's own, in groups that one plot can hold."""
    others = results.after("lats", "variant", "control", "related", "ceiling") + results.own
    return {"Baselines": results.after("lats", "baseline"), "Variants and controls": others}


def retention_curves(results: Results) -> Figure:
    """The paper's methods on the left; LATS with its variants and the controls on the right."""
    methods = {*results.after(), *results.own} - {"no_pruning"}
    curves = results.summary[results.summary["method"].isin(methods)].dropna(subset="retention")
    if curves.empty:
        reason = "No retention: this study has no masks, or no method that selects."
        return style.nothing_to_show(reason)
    figure = new_figure(height=3.2)
    panels = families(results)
    for axes, title in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        _draw_lines(axes, results, panels[title], curves, "retention")
        axes.set(title=title, ylabel="Lesion retention (%)", ylim=(0, 102))
        if axes.lines:
            axes.legend(loc="lower right", fontsize=7)
    return figure


def curves(results: Results, table: pd.DataFrame, measure: str, title: str) -> Iterator[Figure]:
    """A plot for each family, all on one scale. LATS is in each, for comparison."""
    measured, plots = {*table.dropna(subset=measure)["method"]}, []
    groups = [[m for m in group if m in measured] for group in families(results).values()]
    for methods in [group for group in groups if {*group} - {"lats"}] or [*filter(None, groups)][
        :1
    ]:
        figure = new_figure(height=3.8, width=NARROW)
        _draw_lines(axes := figure.subplots(), results, methods, table, measure)
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
        plots.append((figure, axes))
    ends = [end for _, axes in plots for end in axes.get_ylim()]
    for figure, axes in plots:
        axes.set(ylabel=title, ylim=(min(ends), max(ends)))
        yield figure


def _draw_lines(
    axes: Axes, results: Results, methods: list[str], table: pd.DataFrame, measure: str
) -> None:
    """Means over seeds by budget, in a band of one standard deviation where `table` has it."""
    table = table.dropna(subset=measure)
    measured = [method for method in dict.fromkeys(methods) if method in set(table["method"])]
    for method, line in style.styled(results, measured):
        rows = table[table["method"] == method]
        budgets, mean, sd = rows["budget"], rows[measure], rows.get(f"{measure}_sd", 0)
        axes.plot(budgets, mean, **line)
        axes.fill_between(budgets, mean - sd, mean + sd, color=line["color"], alpha=0.12, lw=0)
    axes.set_xlabel("Token budget β")
