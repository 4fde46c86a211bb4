"""Matplotlib figures. They are made without pyplot, so they need no screen and leak nothing."""

import base64
import io
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch

from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike, atomic_file
from milsed.drawing.excerpt import MARKED_HZ, Excerpt, height_of

if TYPE_CHECKING:
    import pandas as pd

PALETTE = ["#2563eb", "#ea580c", "#16a34a", "#dc2626", "#9333ea"]
PALETTE += ["#0891b2", "#db2777", "#a16207", "#4d7c0f", "#475569"]
LITERAL_TEXT = {"parse_math": False}  # a name may hold dollar signs


class Picture(Figure):
    """A figure that Jupyter shows even where pyplot was never imported."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), dpi=110, layout="constrained")

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def data_url(self) -> str:
        return data_url("image/png", self._repr_png_())


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def save_figure(figure: Figure, path: PathLike) -> None:
    kind = Path(path).suffix[1:].lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise MilsedError(f"{path}: give a picture the extension .png, .svg or .pdf")
    with atomic_file(path, "wb") as file:
        figure.savefig(file, format=kind)


def colour_of(label: str, classes: Sequence[str]) -> str:
    return PALETTE[classes.index(label) % len(PALETTE)] if label in classes else "#64748b"


def plot_excerpts(excerpts: Sequence[Excerpt], classes: Sequence[str]) -> Picture:
    """Side by side, each a spectrogram over one lane per class."""
    shown = sorted({label for excerpt in excerpts for label in excerpt.classes})
    figure = Picture(3.5 + 4.5 * len(excerpts), 2.9 + 0.5 * max(1, len(shown)))
    heights = [2, 0.5 * max(1, len(shown))]
    grid = figure.subplots(
        2, len(excerpts), squeeze=False, sharex="col", sharey="row", height_ratios=heights
    )
    for excerpt, (top, lanes) in zip(excerpts, grid.T, strict=True):
        extent = excerpt.start, excerpt.end, 0, 1
        top.imshow(
            excerpt.spectrogram(),
            "magma",
            aspect="auto",
            origin="lower",
            extent=extent,
            vmin=0,
            vmax=1,
        )
        top.set_yticks(list(map(height_of, MARKED_HZ)), [f"{hz / 1000:g} kHz" for hz in MARKED_HZ])
        top.set_title(excerpt.name, fontsize=10, **LITERAL_TEXT)
        _draw_lanes(lanes, excerpt, shown, classes)
    _legend(figure, any(excerpt.truth is not None for excerpt in excerpts))
    return figure


def _draw_lanes(axes: Axes, excerpt: Excerpt, shown: list[str], classes: Sequence[str]) -> None:
    for lane, label in enumerate(shown):
        colour, base, scores = colour_of(label, classes), -lane, excerpt.scores
        if scores is not None and label in scores.classes:
            curve = base + 0.55 * scores.values[:, list(scores.classes).index(label)]
            axes.fill_between(scores.centres, base, curve, color=colour, alpha=0.25, linewidth=0)
        for events, place, fill in (
            (excerpt.events, -0.16, colour),
            (excerpt.truth, -0.33, "#111"),
        ):
            own = sorted((e.onset, e.offset) for e in events or [] if e.label == label)
            spans = [(onset, offset - onset) for onset, offset in own]
            axes.broken_barh(spans, (base + place, 0.14), color=fill, linewidth=0)
            # Calls that touch would look like one.
            joins = [end for (_, end), (start, _) in pairwise(own) if end == start]
            axes.vlines(joins, base + place, base + place + 0.14, "white", linewidth=0.8)
    axes.set_yticks(-np.arange(len(shown)), shown, **LITERAL_TEXT)
    axes.set(
        xlim=(excerpt.start, excerpt.end), ylim=(0.55 - max(1, len(shown)), 0.65), xlabel="seconds"
    )
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: FigureBase, has_truth: bool) -> None:
    keys = [
        Patch(color=PALETTE[0], alpha=0.25, label="score"),
        Patch(color=PALETTE[0], label="detected"),
    ]
    keys += [Patch(color="#111", label="truth")] * has_truth
    figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)


def plot_confusions(confusions: pd.DataFrame) -> Picture:
    """Cells are coloured by their share of the row."""
    counts, size = confusions.to_numpy(), len(confusions)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(2.4 + 0.36 * size, 20)
    figure = Picture(side, side - 0.2)
    axes = figure.subplots()
    axes.imshow(shares, "Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts >= 0.5) if size <= 50 else ():
        ink = "white" if shares[row, column] > 0.55 else "#111"
        axes.text(
            column, row, f"{counts[row, column]:.0f}", ha="center", va="center", color=ink, size=8
        )
    axes.set_xticks(range(size), confusions.columns, rotation=45, ha="right", **LITERAL_TEXT)
    axes.set_yticks(range(size), confusions.index, **LITERAL_TEXT)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title(
        "Clips; a missed tag is shared among its clip's false tags", fontsize=9, loc="right"
    )
    return figure


def plot_history(history: pd.DataFrame) -> Picture:
    figure = Picture(8, 2.8)
    loss, f1 = figure.subplots(1, 2)
    for column, label, colour in (("loss", "training", 0), ("validation_loss", "validation", 1)):
        loss.plot(history["epoch"], history[column], ".-", color=PALETTE[colour], label=label)
    f1.plot(history["epoch"], history["validation_f1"], ".-", color=PALETTE[1])
    loss.set(xlabel="epoch", ylabel="loss")
    f1.set(xlabel="epoch", ylabel="validation tag F1", ylim=(0, 1))
    loss.legend(frameon=False)
    for axes in (loss, f1):
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.get_major_locator().set_params(integer=True)
    return figure


def plot_curves(curves: pd.DataFrame) -> Picture:
    """The learning curves of several systems, from the table that the papers' scripts write."""
    figure = Picture(11, 3.6)
    titles = {
        "loss": "training loss",
        "validation_loss": "validation loss",
        "validation_f1": "validation tag F1",
    }
    for axes, (column, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for system, rows in curves.groupby("system", sort=False):
            axes.plot(rows["step"], rows[column], label=system)
        axes.set(title=title, xlabel="step", yscale="log" if "loss" in column else "linear")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def plot_sweep(table: pd.DataFrame, factors: Sequence[str]) -> Picture:
    """One column of panels for each factor that varies: every run as a dot, and the means."""
    varied = [factor for factor in factors if table[factor].nunique() > 1] or factors[:1]
    measures = ["validation_micro_f1", "tag_f1", "segment_f1", "error_rate"]
    figure = Picture(1.5 + 2.8 * len(varied), 1.7 * len(measures))
    grid = figure.subplots(len(measures), len(varied), squeeze=False, sharex="col", sharey="row")
    for measure, row in zip(measures, grid, strict=True):
        row[0].set_ylabel(measure.replace("_", " "))
        for factor, axes in zip(varied, row, strict=True):
            levels = table[factor].astype(str)
            means = table[measure].groupby(levels, sort=False).mean()
            axes.plot(levels, table[measure], "o", color=PALETTE[0], alpha=0.4)
            axes.plot(means.index, means, "_", color="#111", markersize=22)
            axes.margins(0.2)
            axes.set_xlabel(factor.replace("_", " "))
            axes.label_outer()
    return figure
