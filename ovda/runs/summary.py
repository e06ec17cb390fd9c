"""Converts a run's record to the JSON object that `ovda adapt --json` prints."""

from typing import Any

from ovda.pipeline.step import StepRecord
from ovda.runs.records import Run, read_index_with_skips
from ovda.store.store import Store


def summarize_run(store: Store, run: Run) -> dict[str, Any]:
    classifier, predictions = run.get_artifact(run.classifier_stage), run.get_artifact("predict")
    pseudo_labels, index = run.get_artifact("pseudo-label"), read_index_with_skips(store, run)
    return {
        "run": run.id,
        "dataset": run.dataset,
        "method": run.method,
        "supervised": run.supervised,
        "model": run.model,
        "store": store.location,
        "classifier": store.get_file_url(classifier.files["classifier"]) if classifier else None,
        "predictions": store.get_file_url(predictions.files["table"]) if predictions else None,
        "images": len(index),
        "labelled": predictions.summary.images if predictions else 0,
        "skipped": index["skipped"].count(),
        "doubtful": predictions.summary.doubtful if predictions else None,
        "class_counts": _read_class_counts(store, run),
        "trust": pseudo_labels.summary.trust if pseudo_labels else None,
        "stages": [_summarize_step(store, step) for step in run.steps],
        "metrics": run.metrics,
    }


def _read_class_counts(store: Store, run: Run) -> dict[str, int] | None:
    if not (evaluation := run.get_artifact("evaluate")):
        return None
    return dict(store.read_table(evaluation.files["table"]).select("label", "predicted").rows())


def _summarize_step(store: Store, step: StepRecord) -> dict[str, Any]:
    summary: dict[str, Any] = {"stage": step.stage, "state": step.state, "seconds": round(step.seconds, 2)}
    summary["url"] = store.get_file_url(next(iter(step.artifact.files.values())))
    if step.model:
        summary["model"] = step.model
    if (encoded_count := step.artifact.summary.encoded) is not None:
        summary["encoded"] = encoded_count if step.state == "ran" else 0
    return summary
