"""Metrics and diagnostics. Each function takes tables whose `truth` column is null where it is unknown."""

import math
from collections.abc import Iterable
from itertools import chain
from statistics import NormalDist
from typing import Any

import polars as pl

MAX_ABSENT_RATIO = 0.1
Z_95 = NormalDist().inv_cdf(0.975)

IS_CORRECT = pl.col("label") == pl.col("truth")
IS_ZERO_SHOT_CORRECT = pl.col("zero_shot_label") == pl.col("truth")


def join_truth(labels: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Return `labels` with a `truth` column. It is null for corrected images, which must not be scored."""
    table = labels.join(truth, on="path", how="left", maintain_order="left")
    return table.with_columns(truth=pl.when(~pl.col("known")).then("truth"))


def compute_wilson_interval(proportion: float, count: float) -> list[float]:
    """Return the 95% Wilson score interval for a `proportion` of `count` independent trials."""
    correction = Z_95**2 / count
    center, half_width = (
        proportion + correction / 2,
        math.sqrt(correction * (proportion * (1 - proportion) + correction / 4)),
    )
    return [
        max(0.0, (center - half_width) / (1 + correction)),
        min(1.0, (center + half_width) / (1 + correction)),
    ]


def compute_metrics(predictions: pl.DataFrame, pseudo_labels: pl.DataFrame | None) -> dict[str, Any] | None:
    """Return adapted and zero-shot accuracies as fractions, or None if no prediction has a true label."""
    scored = predictions.drop_nulls("truth")
    if scored.is_empty():
        return None
    metrics: dict[str, Any] = {}
    for prefix, is_correct in (("", IS_CORRECT), ("zero_shot_", IS_ZERO_SHOT_CORRECT)):
        in_top5 = pl.col(f"{prefix}top5").list.contains(pl.col("truth"))
        class_accuracies = scored.group_by("truth", maintain_order=True).agg(is_correct=is_correct.mean())
        metrics[f"{prefix}accuracy"] = _compute_mean(scored, is_correct)
        metrics[f"{prefix}accuracy_interval"] = compute_wilson_interval(
            metrics[f"{prefix}accuracy"], len(scored)
        )
        metrics[f"{prefix}top5_accuracy"] = _compute_mean(scored, in_top5)
        metrics[f"{prefix}mean_per_class_accuracy"] = _compute_mean(class_accuracies, pl.col("is_correct"))
    if pseudo_labels is not None:
        metrics["pseudo_label_accuracy"] = _compute_mean(pseudo_labels.filter("selected"), IS_CORRECT)
        metrics["all_pseudo_label_accuracy"] = _compute_mean(pseudo_labels, IS_CORRECT)
    return metrics | {"scored": len(scored), "corrected": predictions["known"].sum()}


def compute_binary_metrics(predictions: pl.DataFrame, positive_class: str) -> dict[str, Any]:
    """Return adapted and zero-shot precision and recall. Each is None if its denominator is zero."""
    scored = predictions.drop_nulls("truth")
    metrics: dict[str, Any] = {"positive_class": positive_class}
    for prefix, is_correct in (("", IS_CORRECT), ("zero_shot_", IS_ZERO_SHOT_CORRECT)):
        for name, column in (("precision", f"{prefix}label"), ("recall", "truth")):
            positives = scored.filter(pl.col(column) == positive_class)
            metrics[prefix + name] = _compute_mean(positives, is_correct)
    return metrics


def compute_per_class_metrics(
    classes: list[str], predictions: pl.DataFrame, pseudo_labels: pl.DataFrame | None
) -> pl.DataFrame:
    """Return counts and accuracies by class. Without true labels, the accuracy columns are omitted."""
    columns = [
        predictions.group_by("label").agg(predicted=pl.len()),
        predictions.group_by(label="zero_shot_label").agg(zero_shot_predicted=pl.len()),
    ]
    if predictions["truth"].count():
        by_truth = predictions.group_by("truth").agg(
            true=pl.len(), accuracy=IS_CORRECT.mean(), zero_shot_accuracy=IS_ZERO_SHOT_CORRECT.mean()
        )
        columns.append(by_truth.rename({"truth": "label"}))
    if pseudo_labels is not None:
        accuracy = {"pseudo_label_accuracy": IS_CORRECT.mean()} if pseudo_labels["truth"].count() else {}
        columns.append(pseudo_labels.filter("selected").group_by("label").agg(selected=pl.len(), **accuracy))
    table = pl.DataFrame({"label": classes})
    for class_table in columns:
        table = table.join(class_table, on="label", how="left", maintain_order="left")
    return table.with_columns(pl.selectors.integer().fill_null(0))


def find_absent_classes(classes: list[str], predictions: pl.DataFrame) -> list[str]:
    """Return the `classes` whose summed confidence is at most `MAX_ABSENT_RATIO` times the mean."""
    class_predictions = predictions.filter(pl.col("label").is_in(classes))
    expected_counts = dict(class_predictions.group_by("label").agg(pl.col("confidence").sum()).rows())
    mean_count = sum(expected_counts.values()) / len(classes)
    return [name for name in classes if expected_counts.get(name, 0) <= MAX_ABSENT_RATIO * mean_count]


def compute_confusion(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return adapted and zero-shot image counts for each pair of true and predicted label, errors first."""
    scored = predictions.drop_nulls("truth")
    adapted = scored.group_by("truth", "label").agg(images=pl.len())
    zero_shot = scored.group_by("truth", label="zero_shot_label").agg(zero_shot_images=pl.len())
    table = adapted.join(zero_shot, on=["truth", "label"], how="full", coalesce=True).fill_null(0)
    return table.sort(IS_CORRECT, "images", "truth", "label", descending=[False, True, False, False])


def compute_label_curve(initial_labels: pl.DataFrame, epochs: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return each epoch's label accuracy (PEST, Fig. 3). Epoch 0 is `initial_labels`, which has `truth`."""
    truth = initial_labels.select("digest", "truth")
    tables = chain([initial_labels], (truth.join(epoch, on="digest") for epoch in epochs))
    rows = [
        (epoch_index, _compute_mean(table, IS_CORRECT), _compute_mean(table.filter("selected"), IS_CORRECT))
        for epoch_index, table in enumerate(tables)
    ]
    schema = {"epoch": pl.UInt32, "accuracy": pl.Float64, "selected_accuracy": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _compute_mean(table: pl.DataFrame, values: pl.Expr) -> float | None:
    return table.select(values.mean()).item()
