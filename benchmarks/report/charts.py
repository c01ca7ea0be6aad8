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

from benchmarks.report.profile import Profile
from catalogue.data.storage import KINDS
from catalogue.messages import duration, size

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
SHOWN_CLASSES = 20
SHOWN_MISTAKES = 12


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


def _short(name: str) -> str:
    return name if len(name) <= 16 else name[:15] + "…"


@chart
def trade_off(result: dict[str, Any], cost: str) -> Figure | None:
    """Validation accuracy against `bytes`, `latency_us` or `multiply_adds`."""

    def cost_of(row: dict[str, Any]) -> float:
        return row[cost]["p95"] if cost == "latency_us" else row[cost]

    rows = [row for row in result["results"] if "val_score" in row and row[cost]]
    if not rows:
        return None
    figure = Figure((5.6, 5))
    axes, chosen = figure.subplots(), result["recommended"] or {}
    for number, name in enumerate(dict.fromkeys(row["name"] for row in rows)):
        axes.plot([], [], color=COLOURS[number % 10], linewidth=5, label=textwrap.shorten(name, 30, placeholder="…"))
        for row in (row for row in rows if row["name"] == name):
            point = cost_of(row), 100 * row["val_score"]
            axes.scatter(*point, marker=MARKERS[row["precision"]], color=COLOURS[number % 10], alpha=0.85, zorder=3)
            if (name, row["precision"]) == (chosen.get("name"), chosen.get("precision")):
                axes.scatter(*point, s=260, facecolors="none", edgecolors="black", zorder=4)
    for precision in dict.fromkeys(row["precision"] for row in rows):
        axes.scatter([], [], marker=MARKERS[precision], color="0.4", label=precision)
    if chosen:
        axes.scatter([], [], s=90, facecolors="none", edgecolors="black", label="recommended")
    costs, scores = np.array(sorted((cost_of(row), 100 * row["val_score"]) for row in rows)).T
    axes.step(costs, np.maximum.accumulate(scores), where="post", color="0.6", linewidth=1, label="frontier")
    if limit := result["budget"].get(cost):
        axes.axvline(limit, color="firebrick", linestyle="--", linewidth=1, label="budget")
    for yardstick in result["yardsticks"][1:]:
        axes.axhline(100 * yardstick["val_score"], color="0.3", linestyle=":", linewidth=1, label=yardstick["name"])
    title, show = {"bytes": ("File size", size), "latency_us": ("Latency, p95", duration)}.get(
        cost, ("Multiply-adds", "{:,.0f}".format)
    )
    axes.set(xlabel=title, ylabel=f"{'Balanced validation' if result['balanced'] else 'Validation'} accuracy, %")
    axes.set_xscale("log", base=2 if cost == "bytes" else 10)
    low, high = axes.get_xlim()
    if cost != "bytes" or high < 4 * low:
        axes.xaxis.set_major_locator(ticker.LogLocator(10, (1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set(major_formatter=lambda value, _: show(value).replace(".00", "").replace(".0 ", " "))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@chart
def learning_curves(profile: Profile) -> Figure:
    figure, training = Figure((4.6, 4)), profile.run.record["training"]
    history = {name: [epoch[name] for epoch in training["history"]] for name in training["history"][0]}
    for axes, name in zip(figure.subplots(2, sharex=True), ("loss", "accuracy"), strict=True):
        for prefix, label in (("", "training"), ("val_", "validation")):
            axes.plot(history["epoch"], history[prefix + name], marker="." * (len(history["epoch"]) < 30), label=label)
        axes.axvline(training["kept_epoch"], color="0.6", linestyle=":", label="kept")
        axes.set_ylabel(name.title())
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("Epoch")
    axes.legend()
    return figure


def _worst_classes(profile: Profile) -> tuple[np.ndarray, list[str]]:
    errors = profile.confusion.sum(1) - profile.confusion.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:SHOWN_CLASSES])
    return shown, [_short(profile.run.classes[index]) for index in shown]


@chart
def confusion(profile: Profile) -> Figure:
    shown, names = _worst_classes(profile)
    counts, figure = profile.confusion[np.ix_(shown, shown)], Figure((4.6, 4))
    shade = np.sqrt(counts / profile.confusion.sum(1)[shown, None].clip(1))
    axes = figure.subplots()
    axes.imshow(shade, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shade[row, column] > 0.6 else "black"
        font = min(10, 70 / len(shown))
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=font, in_layout=False)
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if max(map(len, names)) > 2 else {}
    axes.set_xticks(range(len(names)), names, **slanted)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


@chart
def class_errors(profile: Profile) -> Figure:
    shown, names = _worst_classes(profile)
    totals, figure = profile.confusion.sum(1)[shown], Figure((4.6, 4))
    errors, axes = totals - profile.confusion.diagonal()[shown], figure.subplots()
    shares = 100 * errors / totals.clip(1)
    bars = axes.barh(range(len(names)), shares, tick_label=names)
    axes.bar_label(
        bars, [f"{wrong} of {total}" for wrong, total in zip(errors, totals, strict=True)], padding=3, size=8
    )
    axes.set(xlabel="Errors, %", xlim=(0, 1.3 * max(shares.max(), 1)), ylim=(len(names) - 0.5, -0.5))
    return figure


@chart
def feature_map(profile: Profile) -> Figure | None:
    if (mapped := profile.feature_map()) is None:
        return None
    (chosen, points), figure = mapped, Figure((4.6, 4))
    axes, labels = figure.subplots(), profile.labels[chosen]
    axes.scatter(points[:, 0], points[:, 1], s=9, c=[COLOURS[label % 10] for label in labels], alpha=0.7, linewidths=0)
    wrong = points[profile.predicted[chosen] != labels]
    axes.scatter(wrong[:, 0], wrong[:, 1], s=22, marker="x", color="black", linewidths=0.8)
    for label in np.intersect1d(_worst_classes(profile)[0], labels):
        box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
        x, y = np.median(points[labels == label], 0)
        axes.text(x, y, _short(profile.run.classes[label]), ha="center", va="center", weight="bold", bbox=box)
    axes.set_axis_off()
    return figure


@chart
def gallery(profile: Profile) -> Figure | None:
    mistakes = np.sort(np.random.default_rng(0).permutation(profile.mistakes)[:SHOWN_MISTAKES])
    if not len(mistakes):
        return None
    figure, data = Figure((4.6, 4)), profile.run.record["data"]
    figure.set_layout_engine("none")  # slow for so many axes
    grid = figure.add_gridspec(3, 4, left=0.01, right=0.99, bottom=0.01, top=0.91, hspace=0.45, wspace=0.1)
    samples = profile.samples(mistakes)
    for place, index in enumerate(mistakes):
        axes = figure.add_subplot(grid[place])
        KINDS[data["kind"]].preview(axes, samples.take(np.array([place])), data["encoder"])
        truth, guess = (_short(profile.run.classes[labels[index]]) for labels in (profile.labels, profile.predicted))
        axes.set_title(f"{truth}\n→ {guess}", size=8, pad=2)
        axes.set_axis_off()
    return figure
