"""Renders the report's charts as SVG data URLs. Scripts cannot run in an SVG inside an <img>."""

import warnings
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ovda.io.terminal import escape_control_characters
from ovda.web.page import create_data_url

PRIMARY_COLOR, BASELINE_COLOR = "#2457c5", "#aab3c2"
MAX_CHART_CLASSES, MAX_LABEL_LENGTH = 16, 20
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # class names may contain dollar signs
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": BASELINE_COLOR,
    "xtick.color": "#59637a",
    "ytick.color": "#59637a",
    "legend.frameon": False,
}


def render_chart(plot: Callable[[Axes, pl.DataFrame], None], table: pl.DataFrame) -> str:
    # The browser draws the text, so glyphs that matplotlib's fonts lack do not matter.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(figsize=(4.8, 3.6), layout="constrained")
        plot(figure.subplots(), table)
        figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None})
    return create_data_url("image/svg+xml", buffer.getvalue())


def plot_class_counts(axes: Axes, per_class: pl.DataFrame) -> None:
    count_change = (pl.col("predicted").cast(int) - pl.col("zero_shot_predicted")).abs()
    table = (
        per_class.sort(count_change, "predicted", descending=True).head(MAX_CHART_CLASSES).sort("predicted")
    )
    positions = np.arange(len(table))
    axes.barh(positions + 0.2, table["zero_shot_predicted"], 0.4, color=BASELINE_COLOR, label="zero-shot")
    axes.barh(positions - 0.2, table["predicted"], 0.4, color=PRIMARY_COLOR, label="this run")
    axes.set_yticks(positions, _truncate_labels(table["label"]))
    axes.set_xlabel("images")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _add_legend(axes)


def plot_confidence_histogram(axes: Axes, predictions: pl.DataFrame) -> None:
    columns = [predictions[name].clip(0, 1).to_numpy() for name in ("zero_shot_confidence", "confidence")]
    axes.hist(
        columns, 10, range=(0, 1), color=[BASELINE_COLOR, PRIMARY_COLOR], label=["zero-shot", "this run"]
    )
    axes.set(xlabel="confidence", ylabel="images")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _add_legend(axes)


def plot_confusion_matrix(axes: Axes, pair_counts: pl.DataFrame) -> None:
    errors = pair_counts.filter(pl.col("truth") != pl.col("label"), pl.col("images") > 0)
    prioritized_names = pl.concat([errors, pair_counts]).select(pl.concat_list("truth", "label").explode())
    names = sorted(prioritized_names.to_series().unique(maintain_order=True).head(MAX_CHART_CLASSES))
    fractions = pair_counts.with_columns(fraction=pl.col("images") / pl.col("images").sum().over("truth"))
    matrix = np.zeros((len(names), len(names)))
    for truth, label, count, fraction in fractions.select("truth", "label", "images", "fraction").rows():
        if count and truth in names and label in names:
            row, column = names.index(truth), names.index(label)
            matrix[row, column], color = fraction, "white" if fraction > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", size=6.5, color=color)
    axes.pcolormesh(range(len(names)), range(len(names)), matrix, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(
        range(len(names)), _truncate_labels(names), rotation=45, ha="right", rotation_mode="anchor", size=7.5
    )
    axes.set_yticks(range(len(names)), _truncate_labels(names), size=7.5)
    axes.set(xlabel="given label", ylabel="true class")
    axes.invert_yaxis()


def plot_reliability(axes: Axes, bins: pl.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], "--", color=BASELINE_COLOR)
    sizes = 12 + 250 * bins["images"] / bins["images"].sum()
    axes.scatter(bins["confidence"], bins["accuracy"], sizes, PRIMARY_COLOR, clip_on=False)
    axes.set(xlabel="confidence", ylabel="accuracy")
    _format_axes_as_percent(axes)


def plot_accuracy_gains(axes: Axes, per_class: pl.DataFrame) -> None:
    table = per_class.with_columns(gain=pl.col("accuracy") - pl.col("zero_shot_accuracy"))
    table = table.drop_nulls(["gain", "pseudo_label_accuracy"]).sort("gain")
    axes.axhline(0, color=BASELINE_COLOR, linewidth=1)
    axes.scatter(table["pseudo_label_accuracy"], table["gain"], 24, PRIMARY_COLOR, alpha=0.6)
    extremes = pl.concat([table.head(1), table.tail(1)]).filter(pl.col("gain").abs() > 0.05)
    for row in extremes.rows(named=True):
        point, is_right_half = (row["pseudo_label_accuracy"], row["gain"]), row["pseudo_label_accuracy"] > 0.5
        offset, align = ((-6, 0), "right") if is_right_half else ((6, 0), "left")
        axes.annotate(
            _truncate_labels([row["label"]])[0],
            point,
            offset,
            textcoords="offset points",
            ha=align,
            va="center",
        )
    axes.set(
        xlabel="accuracy of the class's pseudo-labels", ylabel="its gain over zero-shot", xlim=(-0.03, 1.03)
    )
    _format_axes_as_percent(axes)


def plot_loss(axes: Axes, epochs: pl.DataFrame) -> None:
    axes.plot(epochs["epoch"], epochs["loss"], ".-", color=PRIMARY_COLOR)
    axes.set(xlabel="epoch", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def plot_rates_by_epoch(axes: Axes, table: pl.DataFrame) -> None:
    """Plot one line for each column of `table` other than `epoch`."""
    for name, color in zip(table.drop("epoch").columns, (PRIMARY_COLOR, BASELINE_COLOR), strict=False):
        axes.plot(table["epoch"], table[name], ".-", color=color, label=name)
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _add_legend(axes)


def _add_legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)


def _format_axes_as_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _truncate_labels(names: Iterable[str]) -> list[str]:
    return [
        name if len(name) <= MAX_LABEL_LENGTH else name[: MAX_LABEL_LENGTH - 1] + "…"
        for name in map(escape_control_characters, names)
    ]
