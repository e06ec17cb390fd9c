"""Plots a comparison's scores, and its pseudo-labels by epoch, class and confidence."""

import math
import warnings
from collections.abc import Callable, Mapping
from io import BytesIO

import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ovda.report.charts import BASELINE_COLOR, PRIMARY_COLOR, STYLE

MAX_PANELS = 24


def render_plot(tables: Mapping[str, pl.DataFrame], has_label_panels: bool) -> bytes:
    """Return a PNG with a panel for each column of the summary, and further ones for each data set."""
    summary = tables["summary"]
    panels: list[tuple[Callable[[Axes, pl.DataFrame], None], str, pl.DataFrame]] = [
        (_plot_scores, str(name), group) for (name,), group in summary.group_by("column", maintain_order=True)
    ]
    details = [("curves", _plot_curves, "pseudo-labels by epoch")]
    if has_label_panels:
        details += [
            ("pseudo-labels", _plot_class_accuracies, "accuracy of the selected pseudo-labels"),
            ("pseudo-labels", _plot_correct_counts, "correct selected pseudo-labels"),
            ("reliability", _plot_reliability, "accuracy of all pseudo-labels"),
        ]
    for table_name, plot, title in details:
        if table_name in tables:
            by_dataset = tables[table_name].drop_nulls("accuracy").group_by("dataset", maintain_order=True)
            panels += [(plot, f"{name}: {title}", group) for (name,), group in by_dataset]
    panels = panels[:MAX_PANELS]
    column_count = min(3, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    height = min(20, max(2.5, 1 + 0.25 * summary["row"].n_unique()))
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(figsize=(6 * column_count, height * row_count), layout="constrained")
        for index, (plot, title, table) in enumerate(panels, 1):
            plot(figure.add_subplot(row_count, column_count, index, title=title), table)
        figure.savefig(buffer := BytesIO(), format="png", dpi=120)
    return buffer.getvalue()


def _plot_scores(axes: Axes, scores: pl.DataFrame, /) -> None:
    positions, (means, standard_deviations) = range(len(scores)), scores.select("mean", "spread").fill_null(0)
    axes.barh(
        positions,
        means,
        xerr=standard_deviations if standard_deviations.sum() else None,
        color=PRIMARY_COLOR,
        ecolor=BASELINE_COLOR,
    )
    axes.set(
        yticks=positions,
        yticklabels=scores["row"].str.head(50).to_list(),
        xlim=(0, 1),
        ylim=(len(scores) - 0.4, -0.6),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    if scores["paper"].count():
        axes.plot(scores["paper"], positions, "D", color="#e08a1e", markersize=5, label="paper")
        axes.legend()


def _plot_curves(axes: Axes, curves: pl.DataFrame, /) -> None:
    _plot_lines(axes, curves, "epoch", "epoch", "accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _plot_class_accuracies(axes: Axes, by_class: pl.DataFrame, /) -> None:
    _plot_sorted_classes(axes, by_class, "accuracy")


def _plot_correct_counts(axes: Axes, by_class: pl.DataFrame, /) -> None:
    _plot_sorted_classes(axes, by_class, "correct")


def _plot_reliability(axes: Axes, bins: pl.DataFrame, /) -> None:
    axes.plot([0, 1], [0, 1], ":", color=BASELINE_COLOR)
    _plot_lines(axes, bins, "bin", "confidence", "accuracy")
    axes.set(xlabel="confidence")


def _plot_sorted_classes(axes: Axes, by_class: pl.DataFrame, column: str) -> None:
    rank = pl.col(column).rank("ordinal", descending=True).over("row", "seed")
    _plot_lines(axes, by_class.with_columns(rank=rank), "rank", "rank", column)
    axes.set(xlabel="classes with a selected image, in descending order")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _plot_lines(axes: Axes, table: pl.DataFrame, key: str, x_column: str, y_column: str) -> None:
    """Plot a line for each `row`, with one point for each `key`: the mean over the seeds."""
    for (row,), group in table.group_by("row", maintain_order=True):
        points = group.group_by(key).agg(x=pl.mean(x_column), y=pl.mean(y_column)).sort(key)
        axes.plot(points["x"], points["y"], marker=".", label=row)
    if y_column == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
