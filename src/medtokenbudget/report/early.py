"""`lats_early` against the unreduced model, and against downscaling to as many tokens."""

from matplotlib.figure import Figure

from medtokenbudget.methods import EARLY, MATCHED
from medtokenbudget.report.document import MEASURES, MINUS, Grid, Section, figure, with_interval
from medtokenbudget.report.merging_results import MergingResults
from medtokenbudget.report.style import ACCENT, SECONDARY, new_figure, plain_log_axis

SCORES = ("accuracy", "macro_f1")


def early_section(results: MergingResults) -> Section:
    text = (
        "Early LATS is this project's own. Before the first block, it keeps the patches that a "
        "small scorer takes for lesion, and a few coarse patches of the rest. Its control shrinks "
        "the image to about as many tokens. Both have the unreduced model's pooling, and a "
        "classifier that is fitted in the same way on their own features."
    )
    grids = [_against_unreduced(results)]
    grids += [_against_control(results)] if {EARLY, MATCHED} <= set(results.refitted) else []
    return Section("Early lesion routing", text, grids)


def frontier(results: MergingResults) -> Figure:
    """Bands are the 95% intervals of the difference from the unreduced model."""
    cost = "gflops" if results.speed is None else "speed_up"
    drawing, vanilla = new_figure(height=3.0), results.mean("vanilla", 1.0)
    grid = drawing.subplots(1, len(SCORES))
    for axes, measure in zip(grid, SCORES, strict=True):
        for method in results.refitted:
            rows = results.means[results.means["method"] == method]
            colour = ACCENT if method == EARLY else SECONDARY[0]
            gaps = [results.difference(method, "vanilla", keep, measure) for keep in rows["budget"]]
            band = ([vanilla[measure] + gap[end] for gap in gaps] for end in ("low", "high"))
            axes.fill_between(rows[cost], *band, color=colour, alpha=0.15, linewidth=0)
            axes.plot(rows[cost], rows[measure], "o-", color=colour, label=results.label(method))
        axes.axhline(vanilla[measure], color="k", linewidth=0.6, linestyle=":")
        axes.plot(vanilla[cost], vanilla[measure], "k*", ms=9, label=results.label("vanilla"))
        axes.set_xlabel("GFLOPs per image" if cost == "gflops" else "Speed-up")
        axes.set_ylabel(f"{MEASURES[measure]} (%)")
        plain_log_axis(axes)
    drawing.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return drawing


def _against_unreduced(results: MergingResults) -> Grid:
    def row(method: str, keep: float) -> list[str]:
        found = results.mean(method, keep)
        cells = [results.label(method), f"{keep:g}", *(figure(found[c], 2) for c in costs)]
        for measure in SCORES:
            gap = results.difference(method, "vanilla", keep, measure)
            cells += [figure(found[measure]), with_interval(gap)]
        return [*cells, figure(found["retention_of_oracle"])]

    costs = {"gflops": "GFLOPs"} | ({} if results.speed is None else {"speed_up": "Speed-up"})
    scores = (heading for m in SCORES for heading in (MEASURES[m], f"{MINUS} unreduced"))
    groups = [[row(method, keep) for method in results.refitted] for keep in results.keeps]
    caption = (
        "Means over seeds in %, and differences with 95% intervals. Lesion is what is kept at full "
        f"resolution, as a share of the most that the budget could hold. {results.timed_on}"
    )
    header = ["Method", "Keep", *costs.values(), *scores, "Lesion"]
    return Grid(caption, results.source, header, [[row("vanilla", 1.0)], *groups], text_columns=2)


def _against_control(results: MergingResults) -> Grid:
    def row(keep: float) -> list[str]:
        ratio = results.mean(EARLY, keep)["gflops"] / results.mean(MATCHED, keep)["gflops"]
        gaps = (results.difference(EARLY, MATCHED, keep, measure) for measure in SCORES)
        return [f"{keep:g}", figure(ratio, 2), *map(with_interval, gaps)]

    caption = (
        "Early LATS less its control, in points, with 95% intervals. The control's grid is square, "
        "so their costs differ a little."
    )
    header = ["Keep", "FLOPs, over the control's", *(MEASURES[measure] for measure in SCORES)]
    return Grid(caption, results.source, header, [[*map(row, results.keeps)]])
