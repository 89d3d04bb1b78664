"""The plots of routing after the backbone: Figures 1 and 2, and the page's curves."""

from itertools import cycle, pairwise

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from medtokenbudget.methods.budgets import token_count
from medtokenbudget.report.figures.style import (
    ACCENT,
    MUTED,
    ROLE_COLOURS,
    ROLE_LINES,
    SECONDARY,
    new_figure,
    nothing_to_show,
)
from medtokenbudget.report.results import Results

DRAWN = ("lats", "random", "tome_post", "centre", "no_pruning", "lats_mask_free", "oracle")


def overview(results: Results) -> Figure:
    size, classes = results.provenance["study"]["image_size"], len(results.provenance["classes"])
    patches = int(results.lesions["patches"].iloc[0])
    kept = token_count(results.budget, patches)
    stages = [  # title, detail, whether it is trained
        ("Image", f"{size} \N{MULTIPLICATION SIGN} {size}\npixels", False),
        ("Frozen ViT", f"{patches} tokens;\nentropy, norm\nand contrast", False),
        ("LATS", "a score for\neach token", True),
        (
            "Top-K router",
            f"3 \N{MULTIPLICATION SIGN} 3 smoothing;\nkeeps {kept}\nat β = {results.budget:g}",
            False,
        ),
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


def retention_curves(results: Results) -> Figure:
    """The paper's methods on the left; LATS with its variants and the controls on the right."""
    curves = results.metrics.dropna(subset="retention")
    curves = curves[curves["method"].isin({*results.after(), *results.own} - {"no_pruning"})]
    if curves.empty:
        return nothing_to_show("No retention: this study has no masks, or no method that selects.")
    figure = new_figure(height=3.2)
    panels = {
        "Baselines": results.after("lats", "baseline"),
        "Variants and controls": results.after("lats", "variant", "control", "ceiling")
        + results.own,
    }
    for axes, (title, methods) in zip(
        figure.subplots(1, 2, sharey=True), panels.items(), strict=True
    ):
        spare = cycle(SECONDARY)
        for method in methods:
            if len(rows := curves[curves["method"] == method]):
                role = results.specs[method].role
                sns.lineplot(
                    rows,
                    x="budget",
                    y="retention",
                    errorbar="sd",
                    color=ROLE_COLOURS.get(role) or next(spare),
                    linestyle=":" if role == "ceiling" else "-",
                    marker="o" if role == "lats" else None,
                    label=results.label(method),
                    ax=axes,
                )
        axes.set(title=title, xlabel="Token budget β", ylabel="Lesion retention (%)", ylim=(0, 102))
        if axes.lines:
            axes.legend(loc="lower right", fontsize=7)
    return figure


def curve(results: Results, table: pd.DataFrame, measure: str, title: str) -> Figure:
    """Means over seeds by budget, of the paper's main methods, our controls and the user's own."""
    figure, spare = new_figure(height=3.4, width=4.0), cycle(SECONDARY)
    axes = figure.subplots()
    for method in results.ran(*DRAWN, *results.own) or results.after():
        role = results.specs[method].role
        style = {"color": ROLE_COLOURS.get(role) or next(spare), "label": results.label(method)}
        if len(rows := table[table["method"] == method].dropna(subset=measure)):
            axes.plot(rows["budget"], rows[measure], ROLE_LINES.get(role, "-"), **style)
    axes.set(xlabel="Token budget β", ylabel=title)
    if axes.lines:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
