"""Selects one of a stage's tables, and optionally its difference from another run's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from ovda.errors import InputError, OvdaError
from ovda.io.filesystems import resolve_location
from ovda.outputs.tables import write_table
from ovda.runs.changes import compare_classes, count_label_changes
from ovda.runs.records import iter_prediction_tables, iter_runs
from ovda.runs.results import Results, find_changed_labels, find_changed_settings
from ovda.runs.row_filter import RowFilter, filter_rows, require_label_table
from ovda.runs.run_selection import find_run
from ovda.stages.names import StageName
from ovda.store.records import FileRef
from ovda.store.store import Store

SECONDARY_TABLE_REQUIREMENTS = {
    "confusion": "`ovda show evaluate`",
    "curve": "`ovda show evaluate`, for a method that trains the encoder",
    "words": "`ovda show train`, for a method that learns soft prompts",
}


@dataclass(frozen=True, kw_only=True)
class TableQuery:
    stage: StageName
    model: str | None = None
    """For a stage that runs once per model. None selects the student."""
    secondary_tables: tuple[str, ...] = ()
    """Keys of `SECONDARY_TABLE_REQUIREMENTS`. All must exist, and the last replaces the main table."""
    epoch: int | None = None
    baseline_run_id: str | None = None
    """Selects only the labels that differ from this run's."""
    row_filter: RowFilter = field(default_factory=RowFilter)
    limit: int | None = None
    """The maximum row count. 0 and None mean no limit."""

    def __post_init__(self) -> None:
        if (self.limit or 0) < 0:
            raise InputError(f"--limit cannot be {self.limit}. Give a number of rows, or 0 for all.")


class QueryResult(NamedTuple):
    rows: pl.DataFrame
    match_count: int
    """The row count before `limit` applies."""
    metadata: dict[str, Any]
    """The fields of `ovda show --json` other than `rows`."""


def execute_query(results: Results, query: TableQuery, output_path: str | None = None) -> QueryResult:
    """Return the rows that `query` selects, and write them to `output_path` if it is given."""
    file, table = _select_table(results, query)
    metadata: dict[str, Any] = {
        "run": results.run.id,
        "stage": query.stage,
        "url": results.store.get_file_url(file),
    }
    metadata |= results.get_artifact(query.stage, query.model).summary.to_dict()
    if query.baseline_run_id:
        table, metadata["against"] = _compare_with_baseline(table, results, query)
    table = filter_rows(table, results, query.row_filter)
    rows = table.head(query.limit) if query.limit else table
    if output_path:
        write_table(rows, resolve_location(output_path), _iter_previous_outputs(results.store, query))
    return QueryResult(rows, len(table), metadata)


def _select_table(results: Results, query: TableQuery) -> tuple[FileRef, pl.DataFrame]:
    files, name = results.get_artifact(query.stage, query.model).files, "table"
    for name in query.secondary_tables:
        if name not in files:
            raise InputError(f"--{name} requires {SECONDARY_TABLE_REQUIREMENTS[name]}.")
    if query.epoch is not None and (name := f"epoch {query.epoch}") not in files:
        raise InputError(
            f"There are no labels of epoch {query.epoch}. For a method that trains the encoder, "
            "--epoch takes the epochs that `ovda show train` lists."
        )
    table = results.index if query.stage == "index" else results.store.read_table(files[name])
    return files[name], table if query.epoch is None else results.with_paths(table)


def _compare_with_baseline(
    table: pl.DataFrame, results: Results, query: TableQuery
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the rows whose label differs from the baseline run's, and a summary of the differences."""
    require_label_table(table, "--against")
    baseline_run = find_run(results.store, query.stage, query.baseline_run_id, results.run.source)
    baseline = Results(results.store, baseline_run)
    _, baseline_table = _select_table(baseline, query)
    changed_rows = find_changed_labels(table, baseline_table)
    return changed_rows.select("path", "label", "confidence", "^other_.*$", *table.columns[3:]), {
        "run": baseline.run.id,
        **count_label_changes(table, baseline_table),
        "classes": compare_classes(results, baseline),
        "settings": {name: values for name, *values in find_changed_settings(results.run, baseline.run)},
    }


def _iter_previous_outputs(store: Store, query: TableQuery) -> Iterator[pl.DataFrame]:
    """Yield each run's table for `query`, unfiltered and filtered, and then every run's final labels."""
    for run in iter_runs(store):
        with suppress(OvdaError):  # the run lacks the stage, a column or a file
            results = Results(store, run)
            yield _select_table(results, query)[1]
            yield execute_query(results, query).rows
    yield from iter_prediction_tables(store)
