"""Publishes artifacts in Prefect's UI: a summary of each run, and a table of each step's files."""

import re

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import StepRecord


def publish_step(run: ResolvedRun, record: StepRecord) -> None:
    summary = record.artifact.summary.to_dict()
    if record.state == "cached" and "encoded" in summary:
        summary["encoded"] = 0
    metrics = summary.pop("metrics", None) or {}
    values = (
        {"data set": run.dataset.name, "state": record.state, "seconds": record.seconds} | summary | metrics
    )
    files = {f"file: {name}": run.store.get_file_url(file) for name, file in record.artifact.files.items()}
    create_table_artifact(
        [
            {"item": name.replace("_", " "), "value": _format_value(value)}
            for name, value in (values | files).items()
        ],
        key=_format_key(f"{run.dataset.name} {record.model or ''} {record.stage}"),
        description=record.stage,
    )


def publish_overview(key_prefix: str, title: str, markdown: str) -> None:
    """`title` is shown as Markdown too, so it must not contain user input."""
    create_markdown_artifact(markdown, key=_format_key(f"{key_prefix} summary"), description=title)


def _format_key(text: str) -> str:
    """The UI lists the history of each key. A key allows few characters."""
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return " to ".join(map(_format_value, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)
