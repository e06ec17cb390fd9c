"""Aggregates scores over seeds and data sets, and formats them as text tables."""

from collections.abc import Mapping

import polars as pl

Grid = list[list[str]]
"""Rows of text. The first is the header."""
MEAN_COLUMN = "mean"


def summarize_cells(cells: pl.DataFrame, published_scores: Mapping[str, Mapping[str, float]]) -> pl.DataFrame:
    """Return statistics for each `row` and `column`: a data set, a group of them, or the mean of all.

    A mean counts only those seeds in which each of its data sets has a score.
    """
    columns = {name: [name] for name in cells["dataset"]}
    groups = cells.drop_nulls("group").group_by("group", maintain_order=True)
    all_datasets = list(columns)
    for name, members in [
        *groups.agg(pl.col("dataset").unique(maintain_order=True)).rows(),
        (MEAN_COLUMN, all_datasets),
    ]:
        if len(members) > 1 and members not in columns.values():
            columns[name if name not in columns else f"{name} of all"] = members
    score, records = pl.col("score"), []
    for (row,), group in cells.group_by("row", maintain_order=True):
        for column, members in columns.items():
            member_cells = group.filter(pl.col("dataset").is_in(members))
            by_seed = (
                member_cells.group_by("seed")
                .agg(score.mean(), is_complete=score.count() == len(members))
                .filter("is_complete")
            )
            statistics = by_seed.select(mean=score.mean(), spread=score.std(), seeds=pl.len()).row(
                0, named=True
            )
            published_score = _get_published_score(published_scores[str(row)], column, members)
            records.append(
                {
                    "row": row,
                    "column": column,
                    **statistics,
                    "paper": published_score,
                    "failed": member_cells["error"].count(),
                }
            )
    return pl.DataFrame(records, schema_overrides=dict.fromkeys(["mean", "spread", "paper"], pl.Float64))


def _get_published_score(percentages: Mapping[str, float], column: str, members: list[str]) -> float | None:
    """Return the published score as a fraction: the mean of `members` if all have one, else `column`'s."""
    if all(name in percentages for name in members):
        return sum(percentages[name] for name in members) / len(members) / 100
    return percentages[column] / 100 if column in percentages else None


def format_score_grid(summary: pl.DataFrame, cells: pl.DataFrame) -> Grid:
    seconds = dict(cells.group_by("row").agg(pl.col("seconds").sum() / pl.col("seed").n_unique()).rows())
    grid = [["", *summary["column"].unique(maintain_order=True), "seconds"]]
    for (row,), group in summary.group_by("row", maintain_order=True):
        grid.append([str(row), *map(_format_score, group.to_dicts()), f"{seconds[row]:,.0f}"])
    return grid


def format_class_grids(per_class: pl.DataFrame) -> dict[str, Grid]:
    """Return a grid of per-class accuracies for each data set."""
    grids = {}
    for (dataset,), group in per_class.group_by("dataset", maintain_order=True):
        labels = group["label"].unique(maintain_order=True).to_list()
        grids[str(dataset)] = grid = [["", *labels]]
        for (row, predictor), records in group.group_by("row", "by", maintain_order=True):
            means = dict(records.group_by("label").agg(pl.col("accuracy").mean()).rows())
            texts = (f"{100 * means[label]:.1f}" if label in means else "" for label in labels)
            grid.append([str(row) if predictor == "result" else f"{row}: {predictor}", *texts])
    return grids


def _format_score(record: Mapping[str, float | None]) -> str:
    formats = {"mean": "{:.1f}", "spread": "±{:.1f}", "paper": "({:.1f})"}
    texts = [
        template.format(100 * value)
        for name, template in formats.items()
        if (value := record[name]) is not None
    ]
    return " ".join([*["failed"] * bool(record["failed"]), *texts])
