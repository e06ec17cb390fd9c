"""`ovda.read_table`."""

import os

import polars as pl

from ovda.api.inputs import Location
from ovda.errors import InputError, format_suggestion
from ovda.pipeline.request import open_store
from ovda.runs.query import TableQuery, execute_query
from ovda.runs.results import Results
from ovda.runs.run_selection import find_run
from ovda.stages.names import STAGE_NAMES, StageName


def read_table(
    stage: StageName = "predict",
    name: str | None = None,
    *,
    run: str | None = None,
    dataset: str | None = None,
    model: str | None = None,
    store: Location | None = None,
) -> pl.DataFrame:
    """Return a table of a finished run, as `ovda show STAGE` selects it.

    Args:
        stage: The stage, such as `index`, `pseudo-label`, `predict` or `evaluate`.
        name: Another of the stage's tables, such as `confusion` for `evaluate`. By default, its main table.
        run: A run from `ovda status`. By default, the one that `ovda show` uses.
        dataset: Which data set, in a store with several.
        model: Which model's table, for an encoding stage. By default, that of the run's `model`.
        store: The store's directory or URL. By default `$OVDA_STORE`, or else `.ovda`.
    """
    if stage not in STAGE_NAMES:
        raise InputError(f"Unknown stage {stage!r}. {format_suggestion(str(stage), STAGE_NAMES)}")
    opened_store = open_store(None if store is None else os.fspath(store))
    results = Results(opened_store, find_run(opened_store, stage, run, dataset))
    if name is None:
        return execute_query(results, TableQuery(stage=stage, model=model)).rows
    files = results.get_artifact(stage, model).files
    if name not in (names := [key for key, file in files.items() if file.path.endswith(".parquet")]):
        raise InputError(f"The stage {stage} has no table {name!r}. {format_suggestion(name, names)}")
    return opened_store.read_table(files[name])
