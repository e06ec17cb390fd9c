"""Statistics of a run's final labels. Only `compute_reliability` needs true labels."""

import polars as pl

from ovda.evaluation.metrics import IS_CORRECT

IS_CHANGED = pl.col("label") != pl.col("zero_shot_label")
BIN_COUNT = 10
MIN_CONFUSED_COUNT, MIN_CONFUSED_FRACTION = 3, 0.1
MAX_AMBIGUOUS_CONFIDENCE = 2 / 3


def count_label_changes(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return the count of `images` for each change from `zero_shot_label` to `label`, largest first."""
    counts = predictions.filter(IS_CHANGED).group_by("zero_shot_label", "label").agg(images=pl.len())
    return counts.sort("images", "zero_shot_label", "label", descending=[True, False, False])


def find_confused_pairs(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return the classes `first` and `second` that are the top two of many ambiguous `images`.

    `fraction` relates that count to the size of both classes.
    """
    label, runner_up = pl.col("label"), pl.col("top5").list.get(1)
    ambiguous = predictions.filter(pl.col("confidence") < MAX_AMBIGUOUS_CONFIDENCE)
    pairs = ambiguous.group_by(
        first=pl.min_horizontal(label, runner_up), second=pl.max_horizontal(label, runner_up)
    )
    class_sizes = dict(predictions["label"].value_counts().rows())
    first_size, second_size = (
        pl.col(name).replace_strict(class_sizes, default=0) for name in ("first", "second")
    )
    table = pairs.agg(images=pl.len()).with_columns(fraction=pl.col("images") / (first_size + second_size))
    table = table.filter(pl.col("images") >= MIN_CONFUSED_COUNT, pl.col("fraction") >= MIN_CONFUSED_FRACTION)
    return table.sort("images", "first", "second", descending=[True, False, False])


def find_empty_classes(per_class: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Return empty or absent classes, each with the `competing_class` in whose images it ranks highest."""
    ranks = predictions.select(competing_class="label", label=pl.col("top5").list.slice(1))
    ranks = ranks.with_columns(rank=pl.int_ranges(1, pl.col("label").list.len() + 1)).explode("label", "rank")
    scores = ranks.group_by("label", "competing_class").agg(score=(1 / pl.col("rank")).sum())
    competitors = scores.sort("score", "competing_class", descending=[True, False]).unique(
        "label", keep="first"
    )
    empty_classes = per_class.filter(pl.col("seems_absent") | (pl.col("predicted") == 0))
    return empty_classes.join(competitors, on="label", how="left", maintain_order="left")


def compute_reliability(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return the mean `confidence`, the `accuracy` and the count of `images` in each confidence bin."""
    bin_index = (pl.col("confidence") * BIN_COUNT).floor().clip(0, BIN_COUNT - 1)
    bins = predictions.drop_nulls("truth").group_by(bin=bin_index)
    return bins.agg(pl.col("confidence").mean(), accuracy=IS_CORRECT.mean(), images=pl.len()).sort("bin")
