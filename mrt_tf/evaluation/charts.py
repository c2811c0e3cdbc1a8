"""Charts as SVG text, to put inline in a page or to save as a file."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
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
def curve_chart(epochs: list[dict[str, float]], names: Sequence[str]) -> str:
    """One line for each of `names`, over the epochs that recorded it."""
    figure = Figure(figsize=_PANEL_INCHES, layout="constrained")
    axes = figure.subplots()
    for name in names:
        points = {number: logs[name] for number, logs in enumerate(epochs, 1) if name in logs}
        axes.plot(list(points), list(points.values()), marker="o", markersize=3, label=name)
    axes.set_xlabel("Epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside upper left", ncols=3)
    return _to_svg(figure)


@_styled()
def group_chart(
    labels: Sequence[str],
    model: tuple[str, Sequence[tuple[float, float]]],
    baseline: tuple[str, Sequence[tuple[float, float]]],
    axis_label: str,
) -> str:
    """A pair of bars for each label. Each series is a name and a (value, margin) per label."""
    figure = Figure(figsize=_PANEL_INCHES, layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(labels))
    for (name, estimates), offset, color in (
        (model, -0.19, MODEL_COLOR),
        (baseline, 0.19, BASELINE_COLOR),
    ):
        values, margins = zip(*estimates, strict=True)
        axes.bar(places + offset, values, 0.36, yerr=margins, color=color, ecolor=_INK, label=name)
    axes.set_xticks(places, labels)
    axes.set(xlabel=axis_label, xlim=(-0.7, len(labels) - 0.3), ylim=(0, None))
    figure.legend(loc="outside upper left", ncols=2)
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
