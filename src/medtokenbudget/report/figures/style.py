"""One plot style, and saving figures as the same bytes every time."""

import io
import re
import textwrap
import zlib
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from medtokenbudget.methods.registry import METHODS
from medtokenbudget.report.results import Results

WIDTH = 6.5  # inches: the paper's text width
_PALETTE = sns.color_palette("colorblind")
ACCENT, MUTED = _PALETTE[3], "0.45"
SECONDARY = [_PALETTE[index] for index in (0, 2, 4, 7, 9, 8)]  # those unlike the accent
NARROW = 4.2  # inches: a plot of this width can be read on a phone
# In the registry's order. Methods that are drawn together are far apart in hue or lightness.
_COLOURS = """
    #8c8c8c #0173b2 #56b4e9 #029e73 #7b3294 #b8a100 #d55e00 #f0a35e #8c2d04 #1b4f72
    #e377c2 #5f7a1e #17becf #3d3d3d #9e9ac8 #54278f #000000 #3b6fd4 #c2185b #f48fb1
    #a1887f #6a994e #00695c #e6ab02 #ff5722 #7e57c2 #bc6c25 #d62728 #2a9d8f #5c6bc0
""".split()  # noqa: SIM905
_APART = "#0050a0 #e69f00 #00b050 #b3003c #202020 #cc79a7 #40c8ff #6a3d9a".split()  # noqa: SIM905
_MARKERS, _DASHES = "os^vDPX", ("-", "--", "-.", ":")


def new_figure(height: float, width: float = WIDTH) -> Figure:
    settings: dict[str, Any] = {
        "text.parse_math": False,
        "pdf.fonttype": 42,
    }  # a user's $ is a dollar
    # Matplotlib brings this font, so the bytes do not depend on which others are installed.
    settings |= {"font.sans-serif": ["DejaVu Sans"], "lines.markeredgewidth": 0.8}
    sns.set_theme("paper", "whitegrid", rc=settings)
    return Figure(figsize=(width, height), layout="constrained")


def colour(results: Results, method: str) -> str:
    """A built-in method has the same in every study. Others take turns."""
    colours = _COLOURS[: len(METHODS)] + _APART + _COLOURS[len(METHODS) :]
    return colours[_place(results, method) % len(colours)]


def distinct() -> Iterator[tuple[str, str, str]]:
    """A colour, a marker and a dash for each series of one plot. Neighbours differ in all three."""
    return zip(cycle(_APART), cycle(_MARKERS), cycle(_DASHES[:3]))


def styled(results: Results, methods: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each method, with the style of its line. Dashes and open markers let a line under it show."""
    for method in methods:
        place, leads = _place(results, method), results.specs[method].role in ("lats", "proposed")
        style = {"color": colour(results, method), "label": results.label(method)}
        if leads:
            yield method, style | {"marker": "o", "markersize": 3.5}
        else:
            marker, dash = _MARKERS[place % len(_MARKERS)], _DASHES[place % len(_DASHES)]
            yield method, style | {"marker": marker, "fillstyle": "none", "linestyle": dash}


def _place(results: Results, method: str) -> int:
    return [*METHODS | results.provenance["methods"]].index(method)


def log_x(axes: Axes) -> None:
    """A logarithmic scale with plain numbers."""
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")


def nothing_to_show(reason: str) -> Figure:
    figure = new_figure(height=0.8)
    figure.text(0.5, 0.6, reason, ha="center")
    return figure


def save(figure: Figure, path: Path, source: str = "") -> None:
    """`source` goes under the figure, so that it cannot travel without naming its data."""
    if source:
        figure.supxlabel(textwrap.fill(source, 125), fontsize=6.5, color=MUTED)
    if path.suffix == ".svg":
        path.write_bytes(as_svg(figure))
    else:
        figure.savefig(path, dpi=150, metadata={"CreationDate": None})


def as_svg(figure: Figure, text: bool = False) -> bytes:
    """With `text`, the browser sets the letters, and so can show any script."""
    buffer = io.BytesIO()
    fonts = "none" if text else "path"
    with mpl.rc_context({"svg.hashsalt": "medtokenbudget", "svg.fonttype": fonts}):
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    drawn = buffer.getvalue()
    # Matplotlib names a clip by its exact bounds, whose last bits the layout's solver varies.
    for name, outline in re.findall(rb'(?s)<clipPath id="(\w+)">(.*?)</clipPath>', drawn):
        drawn = drawn.replace(name, b"p%08x" % zlib.crc32(outline))
    return drawn
