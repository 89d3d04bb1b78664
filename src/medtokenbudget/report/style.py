"""One plot style, and saving figures as the same bytes every time."""

import textwrap
from pathlib import Path

import seaborn as sns
from matplotlib.figure import Figure

WIDTH = 6.5  # inches: the paper's text width
_PALETTE = sns.color_palette("colorblind")
ACCENT, MUTED = _PALETTE[3], "0.45"
SECONDARY = [_PALETTE[index] for index in (0, 2, 4, 7, 9, 8)]  # those unlike the accent


def new_figure(height: float, width: float = WIDTH) -> Figure:
    settings = {"text.parse_math": False, "pdf.fonttype": 42}  # a user's $ is a dollar
    sns.set_theme("paper", "whitegrid", rc=settings)
    return Figure(figsize=(width, height), layout="constrained")


def save(figure: Figure, path: Path, source: str) -> None:
    """`source` goes under the figure, so that it cannot travel without naming its data."""
    figure.supxlabel(textwrap.fill(source, 125), fontsize=6.5, color=MUTED)
    figure.savefig(path, dpi=150, metadata={"CreationDate": None})
