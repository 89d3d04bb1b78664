"""One plot style, and saving figures as the same bytes every time."""

import io
import textwrap
from pathlib import Path

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

WIDTH = 6.5  # inches: the paper's text width
_PALETTE = sns.color_palette("colorblind")
ACCENT, MUTED = _PALETTE[3], "0.45"
SECONDARY = [_PALETTE[index] for index in (0, 2, 4, 7, 9, 8)]  # those unlike the accent
ROLE_COLOURS = {"lats": ACCENT, "proposed": ACCENT, "ceiling": "black"}
ROLE_LINES = {"lats": "o-", "ceiling": ":"}


def new_figure(height: float, width: float = WIDTH) -> Figure:
    settings = {"text.parse_math": False, "pdf.fonttype": 42}  # a user's $ is a dollar
    sns.set_theme("paper", "whitegrid", rc=settings)
    return Figure(figsize=(width, height), layout="constrained")


def nothing_to_show(reason: str) -> Figure:
    figure = new_figure(height=0.8)
    figure.text(0.5, 0.6, reason, ha="center")
    return figure


def plain_log_axis(axes: Axes) -> None:
    """A logarithmic x axis, labelled in ordinary numbers."""
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")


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
