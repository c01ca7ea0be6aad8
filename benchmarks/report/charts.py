"""The report's charts, each as an image to embed."""

from __future__ import annotations

import base64
import io
import textwrap
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from benchmarks.compare.records import Comparison, Finished
from benchmarks.report.profile import Profile
from benchmarks.units import fine_size, megahertz
from catalogue.messages import duration, number, size

STYLE: Any = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,  # a $ in a class name is a dollar sign
    "figure.constrained_layout.use": True,
}
MARKERS = {"float32": "o", "float16": "D", "dynamic": "^", "int8": "s", "int16x8": "v"}
COLOURS = [f"C{index}" for index in range(10)]


def chart(draw: Callable[..., Figure | None]) -> Callable[..., str | None]:
    """Turns a function that draws a figure into one that gives its data URL."""

    @wraps(draw)
    def embed(*arguments: Any) -> str | None:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # glyphs that the font lacks
            if (figure := draw(*arguments)) is None:
                return None
            image = io.BytesIO()
            figure.savefig(image, format="png", dpi=140)
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()

    return embed


def short(name: str) -> str:
    return name if len(name) <= 16 else name[:15] + "…"


@chart
def trade_off(result: Comparison, cost: str) -> Figure | None:
    """The validation score against a cost, by its key in the results."""

    def cost_of(row: Finished) -> float:
        return getattr(value := getattr(row, cost), "p95", value)

    rows, metric, chosen = [row for row in result.finished if cost_of(row)], result.measure, result.recommended
    if not rows:
        return None
    axes = (figure := Figure((4.6, 4.8) if result.clock_hz else (5.6, 5))).subplots()  # three in a row, or two
    for place, name in enumerate(dict.fromkeys(row.name for row in rows)):
        axes.plot([], [], color=COLOURS[place % 10], linewidth=5, label=textwrap.shorten(name, 30, placeholder="…"))
        for row in (row for row in rows if row.name == name):
            point = cost_of(row), row.val_score
            axes.scatter(*point, marker=MARKERS[row.precision], color=COLOURS[place % 10], alpha=0.85, zorder=3)
            if chosen and (name, row.precision) == (chosen.name, chosen.precision):
                axes.scatter(*point, s=260, facecolors="none", edgecolors="black", zorder=4)
    for precision in dict.fromkeys(row.precision for row in rows):
        axes.scatter([], [], marker=MARKERS[precision], color="0.4", label=precision)
    if chosen:
        axes.scatter([], [], s=90, facecolors="none", edgecolors="black", label="recommended")
    costs, scores = np.array(sorted((cost_of(row), metric.sign * row.val_score) for row in rows)).T
    axes.step(costs, metric.sign * np.maximum.accumulate(scores), where="post", color="0.6", lw=1, label="frontier")
    if limit := getattr(result.budget, cost, None):
        axes.axvline(limit, color="firebrick", linestyle="--", linewidth=1, label="budget")
    for yardstick in result.yardsticks[1:]:
        axes.axhline(yardstick.val_score, color="0.3", linestyle=":", linewidth=1, label=yardstick.name)
    if metric.percent:
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    latency = f"Latency at {megahertz(result.clock_hz)}, emulated" if result.clock_hz else "Latency, p95"
    title, show = {
        "bytes": ("File size", size),
        "flash_bytes": ("Flash", fine_size),
        "ram_bytes": ("RAM, with the stack", fine_size),
        "latency_us": (latency, duration),
        "multiply_adds": ("Multiply-adds", number),
    }[cost]
    axes.set(xlabel=title, ylabel=f"{'Balanced validation' if result.balanced else 'Validation'} {metric.title}")
    in_bytes = cost.endswith("bytes")
    axes.set_xscale("log", base=2 if in_bytes else 10)
    low, high = axes.get_xlim()
    if high < 3 * low:  # powers would leave one tick, or none
        unit = 2**10 if in_bytes else 1
        axes.set_xticks([one * unit for one in ticker.MaxNLocator(4).tick_values(low / unit, high / unit)])
        axes.set_xlim(low, high)
    elif not in_bytes:
        axes.xaxis.set_major_locator(ticker.LogLocator(10, (1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set(major_formatter=lambda value, _: show(value).replace(".00", "").replace(".0 ", " "))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    figure.legend(loc="outside lower center", ncols=2 if result.clock_hz else 3)
    return figure


@chart
def learning_curves(profile: Profile) -> Figure:
    figure, training, metric = Figure((4.6, 4)), profile.run.training, profile.run.decoder.metric
    epochs = [row.epoch for row in training.history]
    for axes, name, title in zip(
        figure.subplots(2, sharex=True), ("loss", "score"), ("Loss", metric.heading), strict=True
    ):
        for prefix, label in (("", "training"), ("val_", "validation")):
            values = [getattr(row, prefix + name) for row in training.history]
            axes.plot(epochs, values, marker="." * (len(epochs) < 30), label=label)
        axes.axvline(training.kept_epoch, color="0.6", linestyle=":", label="kept")
        axes.set_ylabel(title)
    if metric.percent:
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("Epoch")
    axes.legend()
    return figure


@chart
def gallery(profile: Profile, indices: np.ndarray, titles: list[str]) -> Figure | None:
    """Up to 12 test samples."""
    if not len(indices):
        return None
    figure, samples = Figure((4.6, 4)), profile.samples(indices)
    figure.set_layout_engine("none")  # slow for so many axes
    grid = figure.add_gridspec(3, 4, left=0.01, right=0.99, bottom=0.01, top=0.91, hspace=0.45, wspace=0.1)
    for place, title in enumerate(titles):
        axes = figure.add_subplot(grid[place])
        profile.run.kind.preview(axes, samples.take(np.array([place])))
        axes.set_title(title, size=8, pad=2)
        axes.set_axis_off()
    return figure
