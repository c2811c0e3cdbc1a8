"""Charts as SVG text, to put inline in a page or to save as a file."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

MODEL_COLOR, BASELINE_COLOR = "#2f5fd0", "#b4bccb"
_INK, _MUTED, _RULE = "#1c2433", "#5c677d", "#e4e8ef"
_PANEL_INCHES = (5.2, 3.0)
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": BASELINE_COLOR,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": _MUTED,
    "axes.prop_cycle": cycler(
        color=[MODEL_COLOR, "#e08a1e", "#1c9c84", "#c8467c", "#7d5bc7", _MUTED]
    ),
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9.5,
    "grid.color": _RULE,
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "mrt-tf",  # Element ids are otherwise random.
    "text.color": _INK,
    "text.parse_math": False,  # A name may hold dollar signs.
    "xtick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.color": _MUTED,
    "ytick.major.size": 0,
}


@contextmanager
def _styled() -> Iterator[None]:
    """Applies the style, whatever the caller's own settings, and restores those afterwards."""
    with matplotlib.style.context(_STYLE, after_reset=True):
        yield


@_styled()
def line_chart(lines: Mapping[str, Mapping[int, float]], axis_label: str) -> str:
    """One line for each name, through its value at each step."""
    figure = Figure(figsize=_PANEL_INCHES)
    # Fixed margins, because an automatic layout draws the whole figure once more.
    figure.subplots_adjust(0.12, 0.15, 0.98, 0.95 - 0.07 * math.ceil(len(lines) / 3))
    axes = figure.subplots()
    for name, points in lines.items():
        axes.plot(list(points), list(points.values()), marker="o", markersize=3, label=name)
    axes.set_xlabel(axis_label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.legend(loc="upper left", ncols=3)
    return _to_svg(figure)


@_styled()
def comparison_chart(rows: list[tuple[str, float, float, float]], metric: str) -> str:
    """Models' accuracy beside their training time, top to bottom in the order given.

    Args:
        rows: For each model, its name, its value of the metric, half the width of that value's
            95% interval, and its training time in seconds.
        metric: The title of the accuracy panel.
    """
    names, values, margins, seconds = zip(*rows, strict=True)
    figure = Figure(figsize=(9, 0.9 + 0.36 * len(rows)), layout="constrained")
    accuracy, time = figure.subplots(
        ncols=2, sharey=True, width_ratios=[3, 2], gridspec_kw={"wspace": 0.06}
    )
    places = range(len(rows))
    bars = accuracy.barh(places, values, 0.62, xerr=margins, color=MODEL_COLOR, ecolor=_INK)
    accuracy.bar_label(bars, fmt="%.4f", padding=5)
    bars = time.barh(places, seconds, 0.62, color=BASELINE_COLOR)
    time.bar_label(bars, fmt="{:,.1f}", padding=5)
    accuracy.set_yticks(places, names, color=_INK)
    accuracy.invert_yaxis()
    for axes, title in ((accuracy, f"{metric}, with 95% interval"), (time, "Training time (s)")):
        axes.set_title(title, loc="left", fontsize=10.5, fontweight="bold")
        axes.margins(x=0.2)  # Room for the labels.
        axes.set_xlim(left=0)
        axes.xaxis.grid(True)
        axes.yaxis.grid(False)
    return _to_svg(figure)


def _to_svg(figure: Figure) -> str:
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", metadata=no_metadata)
    document = buffer.getvalue()
    return document[document.index("<svg") :]  # HTML allows no XML prolog.
