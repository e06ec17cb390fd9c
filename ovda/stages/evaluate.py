"""The stage `evaluate`: class counts and, where there are true labels, accuracy beside zero-shot's."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ovda.datasets.class_names import NONE_OF_THESE, get_positive_class
from ovda.errors import format_truncated_list
from ovda.evaluation.drift import format_drift_notice
from ovda.evaluation.metrics import (
    compute_binary_metrics,
    compute_confusion,
    compute_label_curve,
    compute_metrics,
    compute_per_class_metrics,
    find_absent_classes,
    join_truth,
)
from ovda.stages.context import StageContext
from ovda.stages.outputs import Input
from ovda.stages.stage import Stage, StageResult
from ovda.store.records import StageSummary


@dataclass(frozen=True)
class Config:
    classes: list[str]
    background: str | None
    supervised: bool


@dataclass(frozen=True)
class Inputs:
    predictions: Input[pl.DataFrame]
    true_labels: Input[pl.DataFrame]
    pseudo_labels: Input[pl.DataFrame] | None = None
    epochs: Input[Iterator[pl.DataFrame]] | None = None


def run_evaluate(config: Config, inputs: Inputs, context: StageContext) -> StageResult:
    truth = context.read(inputs.true_labels)
    predictions = join_truth(context.read(inputs.predictions), truth)
    pseudo_labels = join_truth(context.read(inputs.pseudo_labels), truth) if inputs.pseudo_labels else None
    if pseudo_labels is not None and config.supervised:
        is_training_image = pl.col("digest").is_in(pseudo_labels["digest"].implode())
        predictions, pseudo_labels = (
            predictions.with_columns(truth=pl.when(~is_training_image).then("truth")),
            None,
        )

    absent = find_absent_classes([name for name in config.classes if name != config.background], predictions)
    per_class = compute_per_class_metrics(config.classes, predictions, pseudo_labels)
    files = {
        "table": context.put_table(
            "per-class", per_class.with_columns(seems_absent=pl.col("label").is_in(absent))
        ),
        "confusion": context.put_table("confusion", compute_confusion(predictions)),
    }
    if pseudo_labels is not None and inputs.epochs:
        files["curve"] = context.put_table(
            "curve", compute_label_curve(pseudo_labels, context.read(inputs.epochs))
        )
    metrics, notices = compute_metrics(predictions, pseudo_labels), []
    if metrics and (positive_class := get_positive_class(config.classes, config.background)):
        metrics |= compute_binary_metrics(predictions, positive_class)
    if not config.background and (unlisted_count := (predictions["truth"] == NONE_OF_THESE).sum()):
        notices.append(
            f"{unlisted_count:,} scored images are {NONE_OF_THESE!r} and count as errors. "
            "Add their class, or give --background NAME."
        )
    notices += filter(None, [format_drift_notice(predictions, pseudo_labels)])
    if absent:
        notices.append(f"These classes seem absent or very rare: {format_truncated_list(absent)}.")
    if len(truth) and metrics is None:
        notices.append("Nothing is scored: each image with a true label was trained on, or is not labelled.")
    return StageResult(files, {}, StageSummary(metrics=metrics, notice=" ".join(notices)))


STAGE = Stage("evaluate", 3, run_evaluate)
