"""Reports which steps of a run are cached, and why the others are not, without running any."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from ovda.errors import OvdaError
from ovda.pipeline.plan import build_plan
from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import Step, format_step_name
from ovda.pipeline.step_runner import find_cached_artifacts
from ovda.runs.changes import DIGEST_PATTERN, compare_class_names, format_class_changes
from ovda.runs.file_changes import count_file_changes
from ovda.runs.records import Run, iter_runs
from ovda.runs.remembered import read_run_classes
from ovda.runs.results import Results
from ovda.stages.context import ArtifactsByStep

StepState = Literal["done", "stale", "failed", "unfinished", "waiting", "to do"]


class StepStatus(NamedTuple):
    step: Step
    state: StepState
    reason: str = ""


def get_step_statuses(run: ResolvedRun) -> list[StepStatus]:
    plan = build_plan(run)
    cached = find_cached_artifacts(run, plan)
    history = [record for record in iter_runs(run.store) if record.source == run.dataset.source.location]
    return [_get_status(run, step, cached, history) for step in plan]


def _get_status(run: ResolvedRun, step: Step, cached: ArtifactsByStep, history: list[Run]) -> StepStatus:
    if step.name in cached:
        return StepStatus(step, "done")
    if history and history[0].current == step.name:
        if history[0].state == "failed":
            return StepStatus(step, "failed", history[0].error or "")
        return StepStatus(step, "unfinished", f"run {history[0].id} is in this stage, or was stopped in it")
    if pending := [name for name in step.upstream_names if name not in cached]:
        return StepStatus(step, "waiting", f"for {pending[-1]}")
    if step.stage.name in run.config.refresh:
        return StepStatus(step, "stale", "--refresh names it")
    if run.store.read_artifact(step.stage.name, step.compute_key(cached)):
        return StepStatus(step, "stale", "one of its files is missing or damaged")
    previous_steps = ((record, previous_step) for record in history for previous_step in record.steps)
    for record, previous_step in previous_steps:
        if format_step_name(previous_step.stage, previous_step.model) == step.name:
            if reason := _describe_dataset_changes(run, step, Results(run.store, record)):
                return StepStatus(step, "stale", reason)
            changes = _describe_changes(previous_step.artifact.settings, step.settings)
            changes += _describe_changes(previous_step.artifact.inputs, step.get_input_digests(cached))
            return StepStatus(step, "stale", "; ".join(changes) or "its record is missing or out of date")
    return StepStatus(step, "to do", "it has not run yet")


def _describe_dataset_changes(run: ResolvedRun, step: Step, baseline: Results) -> str:
    """Return which files or class names differ, if `step` records those. Its settings have only digests."""
    with suppress(OvdaError, OSError):  # the old files may be gone, or the store read-only
        if step.stage.name == "index":
            return count_file_changes(run, baseline).format_counts()
        if step.stage.name == "prompts":
            changes = compare_class_names(run.dataset.classes, read_run_classes(baseline).names)
            return "; ".join(format_class_changes(changes))
    return ""


def _describe_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def is_readable(key: str) -> bool:
        return all(key in values and not DIGEST_PATTERN.fullmatch(str(values[key])) for values in (old, new))

    return [
        f"{key} was {old[key]}, is {new[key]}" if is_readable(key) else f"{key} changed"
        for key in {**new, **old}
        if old.get(key) != new.get(key)
    ]
