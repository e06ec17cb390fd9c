"""Selects the runs and trained classifiers that garbage collection keeps."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import datetime
from io import BytesIO

import polars as pl

from ovda.io.hashing import KEY_PATTERN, UNIQUE_NAME_PATTERN
from ovda.runs.promotion import get_claim_directory
from ovda.runs.records import Run, iter_runs
from ovda.store.records import Artifact
from ovda.store.store import Store

DEFAULT_RESULT_COUNT = 3
TRAIN_FILE = re.compile(rf"stages/train/{KEY_PATTERN}/{UNIQUE_NAME_PATTERN}-(?P<name>[^/]+)")


def find_trained_classifiers(paths: Iterable[str]) -> set[str]:
    """Return the classifier files of the `train` stage, except linear heads, which have a `fit` table.

    This uses only paths, so it also finds a classifier whose records are lost.
    """
    names = {path: match["name"] for path in paths if (match := TRAIN_FILE.fullmatch(path))}
    head_directories = {posixpath.dirname(path) for path, name in names.items() if name == "fit.parquet"}
    return {
        path
        for path, name in names.items()
        if name == "classifier.safetensors" and posixpath.dirname(path) not in head_directories
    }


def select_kept_runs(
    store: Store, promoted_ids: set[str], cutoff: datetime, result_count: int | None, trained_paths: set[str]
) -> list[Run]:
    """Return the runs that are promoted, recent, among the last results, or needed for `trained_paths`."""
    runs, kept_ids = list(iter_runs(store)), set(promoted_ids)
    by_source_and_method, by_classifier = defaultdict(list), defaultdict(list)
    for run in runs:
        if max([run.created, *(step.artifact.created for step in run.steps)]) >= cutoff:
            kept_ids.add(run.id)
        if run.get_artifact("evaluate"):
            by_source_and_method[run.source, run.method].append(run)
        if (train := run.get_artifact("train")) and (path := train.files["classifier"].path) in trained_paths:
            by_classifier[path].append(run)
    for group in by_classifier.values():
        kept_ids |= _get_first_and_last_ids([run for run in group if run.get_artifact("evaluate")] or group)

    count = DEFAULT_RESULT_COUNT if result_count is None else result_count
    cell_ids = _read_cell_run_ids(store)
    for group in by_source_and_method.values():
        trials = [run for run in group if run.trial or run.id in cell_ids]
        regular_runs = [run for run in group if not (run.trial or run.id in cell_ids)]
        kept_ids |= _select_results(regular_runs + trials, count)
        # Where `trial` is unrecorded, trials may be among `regular_runs`. Apply stricter selections too.
        kept_ids |= _select_results(_drop_probable_samples(regular_runs), count)
        if any(run.trial is None for run in regular_runs):
            claim_paths = store.list_records(get_claim_directory(group[0].dataset, group[0].method))
            claim_ids = {posixpath.basename(path).removesuffix(".json") for path in claim_paths}
            kept_ids |= _select_results([run for run in regular_runs if run.id in claim_ids], count)
    return [run for run in runs if run.id in kept_ids]


def _select_results(runs: list[Run], count: int) -> set[str]:
    """Return the ids of the runs that represent the first `count` distinct results in `runs`."""
    by_result: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        train, predict = run.get_artifact("train"), _get_predictions(run)
        by_result[
            train.key if train else None, predict.inputs["classifier"], predict.content["table"]
        ].append(run)
    return {run_id for group in list(by_result.values())[:count] for run_id in _get_first_and_last_ids(group)}


def _get_first_and_last_ids(runs: list[Run]) -> set[str]:
    """The first run computed the result, and the last is the one that commands select by default."""
    return {min(run.id for run in runs), max(run.id for run in runs)}


def _drop_probable_samples(runs: list[Run]) -> list[Run]:
    """Where `trial` is unrecorded, treat a run with fewer images than the preceding full run as a sample."""
    full_runs, full_image_count = [], 0
    for run in reversed(runs):
        image_count = _get_predictions(run).summary.images
        if run.trial is False or image_count >= full_image_count:
            full_runs.append(run)
            full_image_count = image_count
    return full_runs[::-1]


def _get_predictions(run: Run) -> Artifact:
    artifact = run.get_artifact("predict")
    assert artifact is not None
    return artifact


def _read_cell_run_ids(store: Store) -> set[str]:
    run_ids: set[str] = set()
    with suppress(FileNotFoundError):
        for directory in store.fs.ls(store.get_path("comparisons"), detail=False):
            with suppress(FileNotFoundError, NotADirectoryError, pl.exceptions.PolarsError):
                data = store.fs.cat_file(f"{directory}/cells.parquet")
                run_ids.update(pl.read_parquet(BytesIO(data), columns=["run"])["run"].drop_nulls())
    return run_ids
