"""Prints the summary of an `adapt` run: its steps, metrics and output locations."""

import os
import shlex
from typing import Any

from ovda.cli.printing import format_percent, print_table
from ovda.io.filesystems import is_url
from ovda.io.terminal import escape_control_characters
from ovda.pipeline.request import open_store
from ovda.runs.records import format_method_label

METRIC_TITLES = {
    "accuracy": "top-1",
    "top5_accuracy": "top-5",
    "mean_per_class_accuracy": "mean per class",
    "precision": "precision",
    "recall": "recall",
}
MAX_LISTED_CLASSES = 20


def print_summary(result: dict[str, Any]) -> None:
    stages = result["stages"]
    rows = [
        (stage["stage"], stage.get("model"), stage["state"], f"{stage['seconds']:.1f}", stage.get("encoded"))
        for stage in stages
    ]
    print()
    print_table(["stage", "model", "state", "seconds", "encoded"], rows)
    if result["class_counts"]:
        _print_class_counts(result["class_counts"])
    if result["metrics"]:
        _print_metrics(result["metrics"], format_method_label(result["method"], result["supervised"]))
    if result["supervised"]:
        print("This run learnt from true labels. The images that it learnt from are not scored.")

    is_default_store = result["store"] == open_store(None).location
    store_option = "" if is_default_store else f" --store {shlex.quote(_format_location(result['store']))}"
    run_options = f"--run {result['run']}{store_option}"
    if result["predictions"]:
        print(f"\nLabelled {result['labelled']:,} images, of which {result['doubtful']:,} are doubtful.")
        if not result["metrics"]:
            print("Accuracy unknown. Measure it with the spot check of `ovda review`, or with --truth FILE.")
    else:
        print(f"\nStopped after {stages[-1]['stage']}.")
    entries = {
        "labels": _format_location(result["out"] or result["predictions"]),
        "classifier": _format_location(result["classifier"]),
        "current": _format_location(result["current"]),
        "pseudo-labels": next(
            (_format_location(stage["url"]) for stage in stages if stage["stage"] == "pseudo-label"), ""
        ),
        "look closer": f"ovda show {stages[-1]['stage']} {run_options}",
        "see and fix": f"ovda review {run_options}" if stages[-1]["stage"] == "evaluate" else "",
        "no label": ", ".join(
            f"{sum(counts.values()):,} {reason.replace('_', ' ')}"
            for reason, counts in result["omitted"].items()
        ),
        "skipped": f"{result['skipped']:,}; ovda show index --skipped {run_options}"
        if result["skipped"]
        else "",
    }
    for name, value in entries.items():
        if value:
            print(f"  {name:14} {escape_control_characters(value)}")


def _print_class_counts(class_counts: dict[str, int]) -> None:
    rows = sorted(class_counts.items(), key=lambda row: -row[1])
    if len(rows) > MAX_LISTED_CLASSES + 1:
        omitted_rows = rows[MAX_LISTED_CLASSES:]
        rows[MAX_LISTED_CLASSES:] = [
            (f"{len(omitted_rows):,} more classes", sum(count for _, count in omitted_rows))
        ]
    print()
    print_table(["class", "images"], rows)


def _print_metrics(metrics: dict[str, Any], method: str) -> None:
    columns = {"zero-shot": "zero_shot_", method: ""}
    rows = [
        [title, *(format_percent(metrics[prefix + key]) for prefix in columns.values())]
        for key, title in METRIC_TITLES.items()
        if key in metrics
    ]
    intervals = (metrics[f"{prefix}accuracy_interval"] for prefix in columns.values())
    rows.insert(1, ["  95% interval", *(f"{100 * low:.1f}-{high:.1%}" for low, high in intervals)])
    print()
    print_table([f"on {metrics['scored']:,} true labels", *columns], rows)
    if "positive_class" in metrics:
        print(f"Precision and recall are those of {escape_control_characters(metrics['positive_class'])}.")
    if (loss := metrics["zero_shot_accuracy"] - metrics["accuracy"]) > 0:
        print(f"This result is {100 * loss:.1f} points below zero-shot, which --method zero-shot gives.")
    if metrics["corrected"]:
        print(f"The {metrics['corrected']:,} corrected images are not scored.")
    if (accuracy := metrics.get("pseudo_label_accuracy")) is not None:
        print(f"Of the pseudo-labels that training started from, {format_percent(accuracy)} are right.")


def _format_location(location: str | None) -> str:
    """Return `location` relative to the working directory, if it is inside it."""
    if not location or is_url(location):
        return location or ""
    return location.removeprefix(os.getcwd() + os.sep)
