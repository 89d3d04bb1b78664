"""One plot style, and saving figures as the same bytes every time."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

from medtokenbudget.report.results import Results

WIDTH = 6.5  # inches: the paper's text width
_PALETTE = sns.color_palette("colorblind")
ACCENT, MUTED = _PALETTE[3], "0.45"
SECONDARY = [_PALETTE[index] for index in (0, 2, 4, 7, 9, 8)]  # those unlike the accent
_BY_ROLE: dict[str, dict[str, Any]] = {
    "lats": {"color": ACCENT, "marker": "o"},
    "proposed": {"color": ACCENT, "zorder": 3},
    "ceiling": {"color": "black", "linestyle": ":"},
}


def new_figure(height: float, width: float = WIDTH) -> Figure:
    settings = {"text.parse_math": False, "pdf.fonttype": 42}  # a user's $ is a dollar
    sns.set_theme("paper", "whitegrid", rc=settings)
    return Figure(figsize=(width, height), layout="constrained")


def styled(results: Results, methods: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each method, with the style of its line."""
    spare, unused = cycle(SECONDARY), dict(_BY_ROLE)
    for method in methods:
        style = unused.pop(results.specs[method].role, None) or {"color": next(spare)}
        yield method, style | {"label": results.label(method)}


def nothing_to_show(reason: str) -> Figure:
    figure = new_figure(height=0.8)
    figure.text(0.5, 0.6, reason, ha="center")
    return figure


def with_source(figure: Figure, source: str) -> Figure:
    """`source` goes under the figure, so that it cannot travel without naming its data."""
    figure.supxlabel(textwrap.fill(source, 125), fontsize=6.5, color=MUTED)
    return figure


def save(figure: Figure, path: Path, source: str) -> None:
    with_source(figure, source).savefig(path, dpi=150, metadata={"CreationDate": None})


def as_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "medtokenbudget"}):
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    return buffer.getvalue()
