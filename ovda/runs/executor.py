"""Executes a plan, keeps the run's record up to date, and delivers its results."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ovda.datasets.manifest import format_class_entries
from ovda.errors import InputError, OvdaError, PromotionBlockedError, TransientError
from ovda.io.hashing import generate_unique_name
from ovda.io.terminal import log_warning
from ovda.outputs.tables import check_table_output, write_table
from ovda.pipeline.plan import build_plan
from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import Step, StepRecord
from ovda.pipeline.step_runner import find_cached_artifacts, run_step
from ovda.runs.dataset_names import check_dataset_name
from ovda.runs.output_table import read_output_table
from ovda.runs.promotion import check_change, get_pointer_path, promote_run
from ovda.runs.records import Run, iter_prediction_tables
from ovda.runs.remembered import serialize_request
from ovda.runs.results import Results
from ovda.runs.summary import summarize_run
from ovda.stages.context import ArtifactsByStep
from ovda.store.records import Artifact


class Executor:
    """Runs everything in this process. The Prefect flow overrides the `run_` methods with tasks."""

    def prepare_models(self, run: ResolvedRun) -> ResolvedRun:
        from ovda.pipeline.preflight import prepare_models

        return prepare_models(run)

    def run_step(self, run: ResolvedRun, step: Step, artifacts: ArtifactsByStep) -> StepRecord:
        return run_step(run, step, artifacts)

    def run_auxiliary[R](self, name: str, function: Callable[[], R]) -> R:
        """Run work that is not a stage."""
        return function()

    def report_start(self, run: ResolvedRun, record: Run) -> None:
        """Called before the first step."""

    def report_end(self, run: ResolvedRun, record: Run) -> None:
        """Called once the record has its final state, unless the run is interrupted."""


class _CachedExecutor(Executor):
    def __init__(self, artifacts: ArtifactsByStep) -> None:
        self._artifacts = artifacts

    def prepare_models(self, run: ResolvedRun) -> ResolvedRun:
        return run

    def run_step(self, run: ResolvedRun, step: Step, artifacts: ArtifactsByStep) -> StepRecord:
        return StepRecord(
            stage=step.stage.name, model=step.model, state="cached", artifact=self._artifacts[step.name]
        )


def check_destinations(run: ResolvedRun) -> None:
    """Raise `InputError` if the run could not write its `--out` file or move its `current` pointer."""
    if run.output_path:
        check_table_output(run.output_path, iter_prediction_tables(run.store), run.request.embeddings)
    if run.is_promotable:
        check_dataset_name(run.store, run.dataset.name, run.dataset.source)
        has_extra_columns = run.request.probabilities or run.request.embeddings
        if has_extra_columns and run.output_path and run.output_path == run.manifest_output_path:
            raise InputError(
                f"--out {run.output_path} is the manifest's `out`, which holds only the labels. "
                "Give another --out for --probabilities or --embeddings."
            )
        if run.manifest_output_path:
            check_table_output(run.manifest_output_path, iter_prediction_tables(run.store))


def log_notices(run: ResolvedRun) -> None:
    for notice in [*run.config.notices, *run.dataset.notices]:
        log_warning(notice)


def create_run_record(run: ResolvedRun) -> Run:
    return Run(
        id=generate_unique_name(),
        dataset=run.dataset.name,
        source=run.dataset.source.location,
        method=run.config.options.method,
        model=run.config.model,
        steps=[],
        supervised=run.config.options.is_supervised,
        current="models",
        trial=run.request.sample is not None,
        request=serialize_request(run.request),
        classes=format_class_entries(run.dataset.classes.entries),
        background=run.dataset.classes.background,
        truth_file=run.dataset.truth_file,
        manifest_out=run.manifest_output_path,
    )


def execute_if_cached(run: ResolvedRun) -> dict[str, Any] | None:
    """If the store has every step, record the run and return its summary, without torch or Prefect."""
    plan = build_plan(run)
    artifacts = find_cached_artifacts(run, plan)
    return execute_plan(run, _CachedExecutor(artifacts)) if len(artifacts) == len(plan) else None


def execute_plan(run: ResolvedRun, executor: Executor) -> dict[str, Any]:
    """Return the object that `ovda adapt --json` prints."""
    record = create_run_record(run)
    try:
        executor.report_start(run, record)
        log_notices(run)
        prepared = executor.run_auxiliary("prepare-models", lambda: executor.prepare_models(run))
        _execute_steps(prepared, executor, record)
        summary = executor.run_auxiliary("deliver-results", lambda: _deliver_results(run, record))
    except BaseException as error:
        if isinstance(error, PromotionBlockedError):
            record.state = "held"
        else:
            record.state = "failed" if isinstance(error, Exception) else "interrupted"
        record.error = str(error) or None
        with suppress(OSError, OvdaError):  # the error may come from the store
            record.save(run.store)
        if isinstance(error, Exception):
            executor.report_end(run, record)
        raise
    executor.report_end(run, record)
    return summary


def _execute_steps(run: ResolvedRun, executor: Executor, record: Run) -> None:
    artifacts: dict[str, Artifact] = {}
    for step in build_plan(run):
        record.current = step.name
        with suppress(TransientError):  # the step retries if the store is unavailable
            record.save(run.store)
        step_record = executor.run_step(run, step, artifacts)
        artifact = artifacts[step.name] = step_record.artifact
        if artifact.summary.notice:
            log_warning(artifact.summary.notice)
        # There may be thousands of parts, and the stage record lists them.
        record.steps.append(
            step_record.model_copy(update={"artifact": artifact.model_copy(update={"parts": []})})
        )
    record.current = None


def _deliver_results(run: ResolvedRun, record: Run) -> dict[str, Any]:
    store, pointer_url = run.store, None
    if run.is_promotable:
        # A concurrent run may have taken the name since `check_destinations`.
        check_dataset_name(store, record.dataset, run.dataset.source)
        if run.max_changed is not None:
            check_change(store, record, run.max_changed)
    if run.output_path:
        table = read_output_table(Results(store, record), run.request.probabilities, run.request.embeddings)
        write_table(table, run.output_path, iter_prediction_tables(store))
    record.state = "complete"
    record.save(store)
    if run.is_promotable and promote_run(store, record):
        pointer_url = store.get_url(get_pointer_path(record.dataset, record.method))
    elif run.manifest_output_path:
        log_warning(f"{run.manifest_output_path} is not written, because this run does not become current.")
    return summarize_run(store, record) | {
        "out": run.output_path or (pointer_url and run.manifest_output_path),
        "current": pointer_url,
        "classes": run.dataset.classes.names,
        "omitted": run.dataset.omitted,
    }
