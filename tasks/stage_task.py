"""One Prefect task for each stage."""

from functools import cache
from typing import Any

from prefect import Task, get_run_logger
from prefect.states import Completed

from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import Step, StepRecord
from ovda.pipeline.step_runner import run_step
from ovda.runs.overview import describe_step
from ovda.stages.names import StageName
from ovda.store.records import Artifact
from ovda.tasks.publish import publish_step
from ovda.tasks.retries import create_retrying_task
from ovda.tasks.sharding import encode_on_ray


class StepCall:
    """A task's opaque argument. Prefect would search a dataclass, and all its tables, for futures."""

    def __init__(self, run: ResolvedRun, step: Step, artifacts: dict[str, Artifact]) -> None:
        self.run, self.step, self.artifacts = run, step, artifacts


@cache
def get_stage_task(stage: StageName) -> Task[[StepCall, dict[str, Any]], Any]:
    def run_stage(call: StepCall, upstream: dict[str, StepRecord]) -> Any:
        """Run one step of the plan, or take its result from the store."""
        artifacts = call.artifacts | {name: record.artifact for name, record in upstream.items()}
        record = run_step(
            call.run, call.step, artifacts, encode_on_ray if call.run.config.options.encode.ray else None
        )
        get_run_logger().info(describe_step(record, len(call.run.dataset.classes.names)))
        publish_step(call.run, record)
        return Completed(name="Cached", data=record) if record.state == "cached" else record

    run_stage.__qualname__ = run_stage.__name__ = stage.replace("-", "_")  # Prefect's task key includes it
    return create_retrying_task(run_stage, stage, task_run_name="{call.step.name}")
