"""The records of a cell: its scores, and its tables by class, by epoch and by soft prompt."""

from collections.abc import Iterator
from typing import Any

import polars as pl
import torch

from ovda.classifier.classifier import Classifier
from ovda.classifier.scores import Scorer, rank_classes
from ovda.comparison.cells import Cell
from ovda.datasets.manifest import Manifest
from ovda.evaluation.metrics import IS_CORRECT
from ovda.methods import DEFAULT_METHOD
from ovda.pipeline.options import resolve_options
from ovda.report.findings import compute_reliability
from ovda.runs.records import format_method_label
from ovda.runs.results import Results
from ovda.store.features import Features

METRIC_NAMES = ("accuracy", "mean_per_class_accuracy", "zero_shot_accuracy", "pseudo_label_accuracy")
CELL_SCHEMA = (
    dict.fromkeys(["row", "dataset", "group", "method", "model", "metric", "run", "error"], pl.String)
    | {"seed": pl.Int64, "supervised": pl.Boolean}
    | dict.fromkeys(["score", *METRIC_NAMES, "seconds"], pl.Float64)
)


def build_cell_record(cell: Cell, manifest: Manifest, outcome: Results | str) -> dict[str, Any]:
    """Return the cell's row of the `cells` table. `outcome` is its results, or an error message."""
    request = cell.request
    record: dict[str, Any] = {
        "dataset": manifest.name,
        "group": manifest.group,
        "metric": manifest.metric,
        "seed": request.seed,
    }
    if isinstance(outcome, str):
        supervised = resolve_options(request.method or DEFAULT_METHOD, request.settings or {}).is_supervised
        record |= {"method": request.method, "model": request.model, "error": outcome}
    else:
        run, metrics = outcome.run, outcome.run.metrics or {}
        supervised, seconds = run.supervised, sum(step.artifact.seconds for step in run.steps)
        record |= {"method": run.method, "model": run.model, "run": run.id, "seconds": seconds}
        record |= {"score": metrics.get(manifest.metric)} | {name: metrics.get(name) for name in METRIC_NAMES}
    return record | {"row": format_method_label(cell.row, supervised), "supervised": supervised}


def build_detail_tables(results: Results) -> dict[str, pl.DataFrame]:
    tables = {
        "curves": results.read_optional_table("evaluate", "curve"),
        "words": results.read_optional_table("train", "words"),
    }
    if results.run.metrics:
        tables["per-class"] = pl.concat(
            table.select(by=pl.lit(predictor), label="label", accuracy=pl.col("accuracy").cast(pl.Float64))
            for predictor, table in _iter_class_accuracies(results)
        )
        pseudo_labels = results.read_optional_table("pseudo-label")
        if pseudo_labels is not None and not results.run.supervised:
            tables |= build_pseudo_label_tables(results.with_truth(pseudo_labels))
    return {name: table for name, table in tables.items() if table is not None}


def build_pseudo_label_tables(pseudo_labels: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return the selected labels' accuracy by class, and all labels' by confidence (UPL, Figures 3 and 4).

    Only the rows of `pseudo_labels` with a `truth` count.
    """
    scored = pseudo_labels.drop_nulls("truth").with_columns(pl.col("confidence").cast(pl.Float64))
    if scored.is_empty():
        return {}
    by_class = scored.group_by("label").agg(
        selected=pl.col("selected").sum(),
        correct=IS_CORRECT.filter("selected").sum(),
        accuracy=IS_CORRECT.filter("selected").mean(),
        confidence=pl.col("confidence").filter("selected").mean(),
    )
    return {
        "pseudo-labels": by_class.sort("label"),
        "reliability": compute_reliability(scored.drop_nulls("confidence")),
    }


def _iter_class_accuracies(results: Results) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield per-class accuracies of the classifier, each teacher (on adaptation images) and each prompt."""
    yield "result", results.read_table("evaluate").drop_nulls("accuracy")
    if (pseudo_labels := results.read_optional_table("pseudo-label")) is not None:
        scored = results.with_truth(pseudo_labels)
        for column in scored.select(pl.selectors.starts_with("vote_")).columns:
            yield (
                f"teacher {column.removeprefix('vote_')}",
                _compute_class_accuracies(scored.with_columns(label=column)),
            )
    if results.read_optional_table("train", "words") is None:
        return
    classifier = Classifier.from_bytes(results.store.read(results.classifier_file))
    if len(classifier.scorer.class_features) > 1:
        scored = results.with_truth(results.read_table("predict"))
        # The run record omits `parts`, so read the stage record.
        artifact = results.store.read_artifact("encode-images", results.get_artifact("encode-images").key)
        if artifact is None:
            return
        feature_cache = Features.from_artifact(results.store, artifact)
        features = torch.from_numpy(
            feature_cache.read(digests := feature_cache.filter_available(scored["digest"]))
        )
        for index, class_features in enumerate(classifier.scorer.class_features, 1):
            class_indices = rank_classes([features], [Scorer(class_features[None], 1)], top_k=1).classes[:, 0]
            labels = pl.DataFrame({"digest": digests, "label": classifier.get_class_names(class_indices)})
            yield f"prompt {index}", _compute_class_accuracies(scored.drop("label").join(labels, on="digest"))


def _compute_class_accuracies(scored: pl.DataFrame) -> pl.DataFrame:
    by_truth = scored.drop_nulls(["truth", "label"]).group_by("truth").agg(accuracy=IS_CORRECT.mean())
    return by_truth.rename({"truth": "label"}).sort("label")
