"""Renders the report from a run's tables."""

from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from ovda.labeling.doubt import IS_DOUBTFUL
from ovda.report import charts, findings
from ovda.report.client_data import build_client_data
from ovda.runs.results import Results
from ovda.web.page import render_page

MAX_TABLE_ROWS, MAX_PROMPT_COUNT, MAX_PROMPT_LENGTH = 12, 4000, 300
TABS = {
    "summary": "Summary",
    "images": "Images",
    "review": "Review",
    "spot-check": "Spot check",
    "accuracy": "Accuracy",
    "details": "Details",
}
TEMPLATE_TABS = ("summary", "accuracy", "details")


def render_report(results: Results) -> str:
    tabs = {name: title for name, title in TABS.items() if name != "accuracy" or results.run.metrics}
    environment, context = _create_environment(), _build_template_context(results)
    return render_page(
        f"{results.run.dataset} · ovda report",
        build_client_data(results) | {"tabs": tabs},
        {
            name: environment.get_template(f"{name}.html").render(context)
            for name in tabs
            if name in TEMPLATE_TABS
        },
    )


def _build_template_context(results: Results) -> dict[str, Any]:
    run, per_class = results.run, results.read_table("evaluate")
    predictions = results.with_truth(results.read_table("predict"))
    words = results.read_optional_table("train", "words")
    changed_count, doubtful_count, corrected_count = predictions.select(
        findings.IS_CHANGED.sum(), IS_DOUBTFUL.sum(), pl.sum("known")
    ).row(0)
    return {
        "run": run,
        "metrics": run.metrics,
        "labelled_count": len(predictions),
        "skipped_count": results.index["skipped"].count(),
        "changed_count": changed_count,
        "doubtful_count": doubtful_count,
        "corrected_count": corrected_count,
        "notices": [step.artifact.summary.notice for step in run.steps if step.artifact.summary.notice],
        "per_class": per_class.to_dicts(),
        "label_changes": findings.count_label_changes(predictions).head(MAX_TABLE_ROWS).to_dicts(),
        "confused_pairs": findings.find_confused_pairs(predictions).head(MAX_TABLE_ROWS).to_dicts(),
        "empty_classes": findings.find_empty_classes(per_class, predictions).to_dicts(),
        "frequent_errors": _list_frequent_errors(results),
        "prompts": _summarize_prompts(results.read_table("prompts"), len(per_class)),
        "words": [] if words is None else words.group_by("prompt", maintain_order=True).agg("words").rows(),
        "charts": _render_charts(results, predictions, per_class),
        "max_chart_classes": charts.MAX_CHART_CLASSES,
        "max_table_rows": MAX_TABLE_ROWS,
        "charts_are_truncated": len(per_class) > charts.MAX_CHART_CLASSES,
    }


def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["percent"] = lambda fraction, digits=0: (
        "" if fraction is None else f"{fraction:.{digits}%}"
    )
    return environment


def _list_frequent_errors(results: Results) -> list[dict[str, Any]]:
    pair_counts = results.read_table("evaluate", "confusion")
    return (
        pair_counts.filter(pl.col("truth") != pl.col("label"), pl.col("images") > 0)
        .head(MAX_TABLE_ROWS)
        .to_dicts()
    )


def _summarize_prompts(prompts: pl.DataFrame, class_count: int) -> list[tuple[Any, ...]]:
    """Return each class's name, first prompts and prompt count."""
    first_prompts = (
        pl.col("prompt")
        .str.head(MAX_PROMPT_LENGTH)
        .head(max(1, min(MAX_TABLE_ROWS, MAX_PROMPT_COUNT // class_count)))
    )
    return prompts.group_by("label", maintain_order=True).agg(first_prompts, pl.len()).rows()


def _render_charts(results: Results, predictions: pl.DataFrame, per_class: pl.DataFrame) -> dict[str, str]:
    plots = {
        "counts": (charts.plot_class_counts, per_class),
        "confidences": (charts.plot_confidence_histogram, predictions),
    }
    if results.run.metrics:
        plots["confusion"] = charts.plot_confusion_matrix, results.read_table("evaluate", "confusion")
        plots["reliability"] = charts.plot_reliability, findings.compute_reliability(predictions)
        if "pseudo_label_accuracy" in per_class.columns:
            plots["gains"] = charts.plot_accuracy_gains, per_class
    epochs, curve = results.read_optional_table("train"), results.read_optional_table("evaluate", "curve")
    if epochs is not None and "loss" in epochs.columns and len(epochs):
        plots["loss"] = charts.plot_loss, epochs
        if "changed" in epochs.columns:
            plots["changed"] = charts.plot_rates_by_epoch, epochs.select("epoch", "changed")
    if curve is not None and curve["accuracy"].count():
        plots["curve"] = (
            charts.plot_rates_by_epoch,
            curve.rename({"accuracy": "all", "selected_accuracy": "selected"}),
        )
    return {name: charts.render_chart(plot, table) for name, (plot, table) in plots.items()}
