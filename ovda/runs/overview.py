"""A run in words: a log line for each step, and a Markdown page for the whole run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from ovda.errors import OvdaError
from ovda.io.terminal import escape_control_characters
from ovda.pipeline.step import StepRecord
from ovda.runs.changes import compare_classes, count_label_changes, format_class_changes, format_label_changes
from ovda.runs.predict_records import PredictRun
from ovda.runs.promotion import read_promotion
from ovda.runs.records import Run
from ovda.runs.remembered import read_run_classes
from ovda.runs.results import Results

MAX_LISTED_CLASSES = 50
METRIC_TITLES = {
    "accuracy": "accuracy",
    "mean_per_class_accuracy": "mean per class",
    "precision": "precision",
    "recall": "recall",
}


def describe_step(record: StepRecord, class_count: int) -> str:
    """Return a sentence on what the step produced."""
    summary, metrics = record.artifact.summary, record.artifact.summary.metrics
    encoded_count = (summary.encoded or 0) if record.state == "ran" else 0
    unreadable_text = f"; {summary.unreadable:,} images are unreadable" if summary.unreadable else ""
    descriptions = {
        "index": f"Listed {summary.images:,} images",
        "prompts": f"Wrote the prompts of {class_count:,} classes",
        "encode-images": f"Encoded {encoded_count:,} new images{unreadable_text}",
        "encode-views": f"Encoded {encoded_count:,} new augmented views{unreadable_text}",
        "encode-text": f"Encoded the prompts of {class_count:,} classes",
        "pseudo-label": f"Selected {summary.selected:,} pseudo-labels to train on",
        "train": "Trained the classifier",
        "predict": f"Labelled {summary.images:,} images",
        "evaluate": f"Accuracy is {metrics['accuracy']:.1%} on {metrics['scored']:,} true labels"
        if metrics
        else "Counted the classes; there are no true labels to score",
    }
    timing = "cached" if record.state == "cached" else f"{record.seconds:.1f} s"
    return f"{descriptions[record.stage]} ({timing})."


def format_run_overview(results: Results, baseline: Run | None) -> str:
    """Return Markdown on a run that has ended. `baseline` is the run that was current before it."""
    store, run = results.store, results.run
    promotion = read_promotion(store, run.dataset, run.method)
    role = " It is now the current run." if promotion and promotion.pointer.run == run.id else ""
    blocks = [
        f"## {_escape_markdown(run.dataset)}: {run.method_title}",
        f"Run `{run.id}` with {_escape_markdown(run.model)} is "
        f"{_escape_markdown(run.format_progress().rstrip('.'))}.{role}",
    ]
    if not (artifact := run.get_artifact("predict")):
        return "\n\n".join(blocks)
    labels = results.read_table("predict")
    label_columns, changes = {"images": labels["label"]}, ["There is no earlier result to compare with."]
    if baseline:
        with suppress(OvdaError):  # its files may have been removed
            earlier = Results(store, baseline)
            label_columns["before"] = (earlier_labels := earlier.read_table("predict"))["label"]
            label_changes = format_label_changes(count_label_changes(labels, earlier_labels))
            changes = [f"Since run `{baseline.id}`, {label_changes}."]
            changes += (
                f"- {_escape_markdown(text)}"
                for text in format_class_changes(compare_classes(results, earlier))
            )
    class_counts = _format_class_counts(label_columns, read_run_classes(results).names)
    blocks += [
        "### Changes",
        *changes,
        "### Classes",
        class_counts,
        "### Metrics",
        _format_metrics(run.metrics),
    ]
    blocks.append(f"The labels are in {_escape_markdown(store.get_file_url(artifact.files['table']))}")
    return "\n\n".join([*blocks, f"`ovda review --run {run.id}` opens them."])


def format_predict_overview(run: PredictRun, labels: pl.DataFrame) -> str:
    blocks = [
        f"## {_escape_markdown(run.dataset)}: new images",
        f"Predict run `{run.id}` used the classifier of run `{run.classifier_run}`.",
        describe_prediction(run),
        *(["### Classes", _format_class_counts({"images": labels["label"]})] if len(labels) else []),
        f"The labels are in {_escape_markdown(run.predictions or '')}",
    ]
    return "\n\n".join(blocks)


def describe_prediction(run: PredictRun) -> str:
    return (
        f"Labelled {run.labelled:,} images that the current run has not seen; "
        f"encoded {run.encoded:,} and skipped {run.skipped:,}."
    )


def _format_class_counts(columns: Mapping[str, pl.Series], class_names: Sequence[str] = ()) -> str:
    """Return a table of each label's count in each of `columns`, the largest class first."""
    counts = [dict(labels.value_counts().rows()) for labels in columns.values()]
    names = sorted(set(class_names).union(*counts), key=lambda name: (-counts[0].get(name, 0), name))
    rows = [[name, *(f"{column.get(name, 0):,}" for column in counts)] for name in names[:MAX_LISTED_CLASSES]]
    omitted_count = len(names) - len(rows)
    return _format_table(["class", *columns], rows) + f"\n\n{omitted_count:,} more classes" * (
        omitted_count > 0
    )


def _format_metrics(metrics: Mapping[str, Any] | None) -> str:
    if not metrics:
        return "Accuracy is unknown: the run has no true labels."
    rows = [
        [
            title,
            *("-" if metrics[name] is None else f"{metrics[name]:.1%}" for name in (key, f"zero_shot_{key}")),
        ]
        for key, title in METRIC_TITLES.items()
        if key in metrics
    ]
    return _format_table([f"on {metrics['scored']:,} true labels", "this run", "zero-shot"], rows)


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        header,
        [":--", *["--:"] * (len(header) - 1)],
        *([_escape_markdown(row[0]), *row[1:]] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escape_markdown(text: str) -> str:
    """Return `text`, as a code span if Markdown could read markup or a link in it."""
    if re.fullmatch(r"[^\W_]([^\W_]|[ ,'-]|: )*", text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # A vertical bar would end a table's cell even inside a code span.
    return f"{fence} {escape_control_characters(text).replace('|', '\N{FULLWIDTH VERTICAL LINE}')} {fence}"
