"""Figures 1 and 2, which need no images."""

from itertools import cycle, pairwise

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from medtokenbudget.report.results import Results
from medtokenbudget.report.style import ACCENT, MUTED, SECONDARY, new_figure
from medtokenbudget.routing.schedules import token_count

FIXED_COLOURS = {"lats": ACCENT, "oracle": "black"}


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
    curves = results.metrics.dropna(subset="retention").query("method != 'no_pruning'")
    if curves.empty:
        return nothing_to_show("No retention: this study has no masks, or no method that selects.")
    figure = new_figure(height=3.2)
    panels = {
        "Baselines": results.methods("lats", "baseline"),
        "Variants and controls": results.methods("lats", "variant", "control", "ceiling"),
    }
    for axes, (title, methods) in zip(
        figure.subplots(1, 2, sharey=True), panels.items(), strict=True
    ):
        spare = cycle(SECONDARY)
        for method in methods:
            if len(rows := curves[curves["method"] == method]):
                sns.lineplot(
                    rows,
                    x="budget",
                    y="retention",
                    errorbar="sd",
                    color=FIXED_COLOURS.get(method) or next(spare),
                    linestyle=":" if method == "oracle" else "-",
                    marker="o" if method == "lats" else None,
                    label=results.label(method),
                    ax=axes,
                )
        axes.set(title=title, xlabel="Token budget β", ylabel="Lesion retention (%)", ylim=(0, 102))
        if axes.lines:
            axes.legend(loc="lower right", fontsize=7)
    return figure


def nothing_to_show(reason: str) -> Figure:
    figure = new_figure(height=0.8)
    figure.text(0.5, 0.6, reason, ha="center")
    return figure
