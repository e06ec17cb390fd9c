"""What the flows share: resolving the request, and naming the run."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from prefect import get_client
from prefect.runtime import deployment, flow_run
from pydantic import Field
from pydantic_core import to_jsonable_python

from ovda.config import BaseConfig, parse_config
from ovda.errors import InputError, OvdaError
from ovda.io.credentials import reject_credentials
from ovda.io.filesystems import is_url
from ovda.methods import METHODS
from ovda.pipeline.request import Request, get_store_location
from ovda.pipeline.resolution import ResolvedRun, resolve_run
from ovda.runs.early_exit import record_failure, record_predict_failure
from ovda.runs.executor import check_destinations
from ovda.tasks.retries import create_retrying_task

Method = Annotated[str, Field(json_schema_extra={"enum": list(METHODS)})]


def parse_parameters[S: BaseConfig](model: type[S], parameters: dict[str, Any]) -> S:
    reject_credentials(parameters)  # a deployment's run does not pass through `GuardedFlow.__call__`
    return parse_config(model, to_jsonable_python(parameters))


def run_auxiliary_task[R](name: str, function: Callable[[], R]) -> R:
    """Run `function` as a task named `name`, so that work outside the stages is retried too."""

    def run_function() -> R:
        return function()

    run_function.__qualname__ = run_function.__name__ = name  # Prefect's task key includes it
    return create_retrying_task(run_function, name, task_run_name=name)()


def resolve_flow_run(request: Request, is_prediction: bool = False) -> ResolvedRun:
    def resolve_and_check() -> ResolvedRun:
        run = resolve_run(request)
        check_destinations(replace(run, manifest_output_path=None) if is_prediction else run)
        return run

    store = os.path.expanduser(get_store_location(request.store))
    if deployment.id and not (is_url(store) or os.path.isabs(store)):
        raise InputError(
            "A worker's working directory is temporary. Give the deployment an absolute `store`, or a URL."
        )
    try:
        run = run_auxiliary_task("list-images", resolve_and_check)
    except (OvdaError, OSError) as error:
        if deployment.id or not isinstance(
            error, InputError
        ):  # an interactive caller sees the error directly
            (record_predict_failure if is_prediction else record_failure)(request, error)
        raise
    name = f"{run.dataset.name} {'predict' if is_prediction else run.config.options.method}"
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, re.sub("[/%&><]", "-", name))
    return run
