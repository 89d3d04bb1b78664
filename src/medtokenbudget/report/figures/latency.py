"""Accuracy against latency, for every exported model in every runtime."""

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from medtokenbudget.evaluation.frontier import CHOSEN_BY, RUNTIMES, ranked, unbeaten
from medtokenbudget.report.figures.style import ACCENT, MUTED, SECONDARY, new_figure
from medtokenbudget.report.reproduction import Report


def accuracy_against_latency(report: Report) -> Figure:
    """Named are the unreduced model, and those that are the best within some limit."""
    rows, figure = report.frontier, new_figure(height=3.8)
    assert rows is not None
    axes, best = figure.subplots(), unbeaten(rows)
    for _, own in rows.sort_values("milliseconds").groupby("model"):
        axes.plot(own["milliseconds"], own[CHOSEN_BY], color="0.8", linewidth=0.8)
    for (runtime, label), marker, colour in zip(RUNTIMES.items(), "os^", SECONDARY, strict=False):
        own = rows[rows["runtime"] == runtime]
        axes.plot(own["milliseconds"], own[CHOSEN_BY], marker, color=colour, label=label)
    line = {"color": ACCENT, "zorder": 1.5}
    label = "Best within the time, with 95% intervals"
    axes.step(best["milliseconds"], best[CHOSEN_BY], where="pre", label=label, **line)
    ends = best[f"{CHOSEN_BY}_low"], best[f"{CHOSEN_BY}_high"]
    axes.vlines(best["milliseconds"], *ends, alpha=0.35, **line)
    named = rows.index.isin(best.index) | (rows["model"] == report.main.unreduced)
    for _, row in ranked(rows[named]).drop_duplicates("model").iterrows():
        name, place = report.main.label(row["model"]), row[["milliseconds", CHOSEN_BY]]
        axes.annotate(name, tuple(place), (4, 5), textcoords="offset points", size=7, color=MUTED)
    axes.set(xlabel="Milliseconds for one image", ylabel="Validation macro F1 (%)", xscale="log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.12)
    figure.legend(loc="outside upper center", ncols=2)
    return figure
