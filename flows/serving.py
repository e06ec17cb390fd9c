"""Runs deployments in a child process that cannot outlive this one."""

import json
from contextlib import suppress

from prefect.settings import get_current_settings

from ovda.errors import OvdaError
from ovda.flows.deployments import build_deployments
from ovda.flows.lifeline import ChildProcess
from ovda.flows.schedules import parse_schedules
from ovda.flows.server import check_port
from ovda.io.terminal import log_warning
from ovda.pipeline.request import get_store_location


def serve_manifests(
    manifests: list[str], store: str | None, root: str | None, port: int, stop_timeout: float
) -> None:
    deployments = build_deployments(manifests, get_store_location(store), root)
    for deployment in deployments:
        if not any(schedule.active for schedule in parse_schedules(deployment)):
            log_warning(f"{deployment['name']} has no active schedule. Start its runs from Prefect's UI.")
    settings = get_current_settings()
    if not settings.api.url:
        check_port(port)
    environment = settings.to_environment_variables(exclude_unset=True)
    runner = ChildProcess("ovda.flows.runner_process", str(port), environment=environment)
    try:
        with suppress(KeyboardInterrupt):  # the normal way to stop, so the exit code is 0
            runner.stdin.write(f"{json.dumps(deployments)}\n".encode())
            if exit_code := runner.wait():
                raise OvdaError(f"The process that runs the deployments exited with code {exit_code}.")
    finally:
        runner.stop(stop_timeout)
        runner.kill_process_group()
