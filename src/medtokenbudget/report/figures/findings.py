"""One plot of what holds: the differences behind each claim, and those from our controls."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from medtokenbudget.evaluation.claims import BUDGET, CLAIMS, NOT_JUDGED
from medtokenbudget.methods.budgets import nearest
from medtokenbudget.report.figures.style import ACCENT, MUTED, SECONDARY, new_figure
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.table import with_interval

MEASURE = "macro_f1"
CONTROLS = ("centre", "cls_probe", "attention_pool")
_COLOURS = {"supported": SECONDARY[1], "not supported": ACCENT, "inconclusive": SECONDARY[0]}
_COLOURS["equivalent"] = SECONDARY[2]

Group = tuple[str, str, pd.DataFrame]  # a heading, its verdict if any, and differences


def draw_findings(report: Report) -> Figure | None:
    """Under `strict`, if it ran. To share one scale, the claim about retention is left out."""
    groups = [group for group in _groups(report) if len(group[2])]
    if not groups:
        return None
    lines = sum(1.3 + len(rows) for _, _, rows in groups)
    drawing = new_figure(height=1.0 + 0.19 * lines)
    axes, line = drawing.subplots(), 0.0
    beside = partial(axes.text, transform=axes.get_yaxis_transform(), va="center", size=8.5)
    for heading, verdict, rows in groups:
        colour = _COLOURS.get(verdict, MUTED)
        beside(-0.03, line, heading, ha="right", weight="bold")
        beside(1.03, line, verdict, color=colour, weight="bold")
        for _, row in rows.iterrows():
            line += 1
            axes.plot([row["low"], row["high"]], [line, line], color=colour, linewidth=1.8)
            axes.plot(row["mean"], line, "o", color=colour)
            beside(-0.03, line, report.pair(row), ha="right")
            beside(1.03, line, with_interval(row), color="0.15")
        line += 1.3
    beside(-0.03, -1.3, "Claim (token budget)", ha="right", color=MUTED)
    axes.axvline(0, color="k", linewidth=0.8)
    axes.set(yticks=[], ylim=(line - 0.5, -0.7), xlabel="Macro F1, in points, with 95% interval")
    return drawing


def _groups(report: Report) -> Iterator[Group]:
    claims = report.claims
    judged = claims[(claims["verdict"] != NOT_JUDGED) & (claims["measure"] == MEASURE)]
    for name, rows in judged.groupby("claim", sort=False):
        yield f"{CLAIMS[name].text} ({rows['budget'].iloc[0]:g})", rows["verdict"].iloc[0], rows
    for results in report.routed:
        if results.protocol == "strict":
            budget = report.provenance["study"]["claim_budget"]
            rows = _rows(results.contrasts, "lats", CONTROLS, budget)
            yield f"Our controls ({budget:g})", "", rows
    if within := report.within:
        keep = nearest(within.keeps, BUDGET)
        for method in within.refitted:
            spec = within.specs[method]
            if spec.role != "control" and method not in set(judged["method"]):
                rows = _rows(within.contrasts, method, spec.rivals, keep)
                yield f"{spec.label}, not in the papers ({keep:g})", "", rows


def _rows(table: pd.DataFrame, method: str, rivals: tuple[str, ...], budget: float) -> pd.DataFrame:
    chosen = (table[["method", "budget", "measure"]] == [method, budget, MEASURE]).all(axis=1)
    return table[chosen & table["against"].isin(rivals)]
