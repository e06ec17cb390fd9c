"""The `adapt` flow: one task for each step of the plan."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any, cast

from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.futures import PrefectConcurrentFuture
from prefect.runtime import deployment
from prefect.states import Failed

from ovda.errors import LabelCollapseError, OvdaError, PromotionBlockedError
from ovda.flows.common import Method, parse_parameters, resolve_flow_run, run_auxiliary_task
from ovda.flows.guarded_flow import create_flow
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import Step, StepRecord
from ovda.runs.executor import Executor, execute_plan
from ovda.runs.overview import format_run_overview
from ovda.runs.records import Run
from ovda.runs.results import Results
from ovda.runs.run_selection import find_baseline_run
from ovda.runs.termination import record_termination
from ovda.stages.context import ArtifactsByStep
from ovda.stages.names import StageName
from ovda.tasks.publish import publish_overview
from ovda.tasks.run_log import forward_notices
from ovda.tasks.stage_task import StepCall, get_stage_task


class PrefectExecutor(Executor):
    """Runs each step as a task that receives its upstream tasks' futures, from which the UI draws edges."""

    def __init__(self, exit_stack: ExitStack) -> None:
        self._exit_stack = exit_stack
        self._futures: dict[str, PrefectConcurrentFuture[Any]] = {}
        self._baseline: Run | None = None

    def report_start(self, run: ResolvedRun, record: Run) -> None:
        self._exit_stack.enter_context(forward_notices())
        if deployment.id and current_thread() is main_thread():  # a command has its own signal handling
            self._exit_stack.enter_context(record_termination(run.store, record))
        get_run_logger().info("Run %s adapts %s to %s.", record.id, record.model, record.source)
        with suppress(OvdaError, OSError):  # the first step retries if the store is unavailable
            self._baseline = find_baseline_run(run.store, record)

    def report_end(self, run: ResolvedRun, record: Run) -> None:
        with suppress(OvdaError, OSError):  # a failure of the store must not replace the run's outcome
            overview = format_run_overview(Results(run.store, record), self._baseline)
            publish_overview(f"{record.dataset} {record.method}", f"Summary of run {record.id}", overview)

    def run_step(self, run: ResolvedRun, step: Step, artifacts: ArtifactsByStep) -> StepRecord:
        upstream = {name: self._futures[name] for name in step.upstream_names}
        # Not `submit`: its worker thread could not be interrupted, and each step takes all cores anyway.
        state = get_stage_task(step.stage.name)(
            StepCall(run, step, dict(artifacts)), upstream, return_state=True
        )
        finished: Future[State[Any]] = Future()
        finished.set_result(state)
        assert state.state_details.task_run_id is not None
        self._futures[step.name] = PrefectConcurrentFuture(state.state_details.task_run_id, finished)
        return cast(StepRecord, state.result())

    def run_auxiliary[R](self, name: str, function: Callable[[], R]) -> R:
        return run_auxiliary_task(name, function)


@create_flow
def adapt(
    source: str | Path,
    classes: list[str] | str | Path | None = None,
    templates: list[str] | None = None,
    method: Method | None = None,
    model: str | Path | None = None,
    teachers: list[str | Path] | None = None,
    settings: dict[str, Any] | None = None,
    corrections: str | Path | None = None,
    truth: str | Path | None = None,
    background: str | None = None,
    seed: int | None = None,
    sample: int | None = None,
    root: str | Path | None = None,
    store: str | Path | None = None,
    out: str | Path | None = None,
    until: StageName | None = None,
    refresh: StageName | list[StageName] | None = None,
    probabilities: bool = False,
    embeddings: bool = False,
) -> dict[str, Any]:
    """Label a set of images, and adapt a classifier to it. Returns what `ovda adapt --json` prints.

    Args:
        source: A directory or fsspec URL of images, a manifest file, or the name of a shipped manifest.
        classes: The class names, or a file of them. By default, the names of the subdirectories.
        templates: Sentences with {} for the class name, .txt files of them, or open_clip for its list.
        method: How to adapt. By default the manifest's method, or else the default one.
        model: An open_clip name, NAME:TAG, hf-hub:org/repo or a directory.
        teachers: The models that make the pseudo-labels. By default the method chooses them.
        settings: Values by section.key, such as {"labels.k": 8}.
        corrections: A .csv or .parquet file of known labels, with the columns path and label.
        truth: Such a file of true labels, which only score. It replaces those from class directories.
        background: The name of a class for images that belong to none of the others.
        seed: Seeds training and the sample.
        sample: Use at most this many images of each split.
        root: The directory in which a manifest's data lies.
        store: The directory or fsspec URL that holds every result.
        out: A .csv or .parquet file for the final labels.
        until: Stop after this stage.
        refresh: Recompute this stage, and what follows if its result changes.
        probabilities: Add a column probability_CLASS for each class to the labels in out.
        embeddings: Add the column embedding to them. It needs a .parquet file.
    """
    run = resolve_flow_run(parse_parameters(Request, locals()))
    try:
        with ExitStack() as exit_stack:
            return execute_plan(run, PrefectExecutor(exit_stack))
    except (LabelCollapseError, PromotionBlockedError) as error:
        # The state's name becomes an event, such as prefect.flow-run.Held. A caller still gets the error.
        name = "Held" if isinstance(error, PromotionBlockedError) else "Collapsed"
        return cast(dict[str, Any], Failed(name=name, message=str(error), data=error))
