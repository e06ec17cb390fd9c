"""Deployments as Prefect's own objects: to check them, and to serve them from this process."""

import asyncio
import time
from contextlib import suppress
from threading import Thread
from typing import Any, cast, override
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import PrefectException
from prefect.flows import load_flow_from_entrypoint
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from ovda.errors import InputError
from ovda.flows.superseded_runs import cancel_superseded_runs
from ovda.io.terminal import log_warning

CANCEL_INTERVAL_SECONDS = 2


def parse_schedules(deployment: dict[str, Any]) -> list[DeploymentScheduleCreate]:
    try:
        return [
            DeploymentScheduleCreate(
                schedule=CronSchedule(cron=schedule["cron"], timezone=schedule["timezone"]),
                active=schedule["active"],
            )
            for schedule in deployment["schedules"]
        ]
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f'{deployment["name"]}: {reason}. Write it like "0 2 * * *".') from error


def create_deployments(deployments: list[dict[str, Any]]) -> list[RunnerDeployment]:
    created = [
        load_flow_from_entrypoint(deployment["entrypoint"]).to_deployment(
            deployment["name"],
            parameters=deployment["parameters"],
            schedules=list(parse_schedules(deployment)),
            concurrency_limit=ConcurrencyLimitConfig(**deployment["concurrency_limit"]),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for deployment in deployments
    ]
    return cast(list[RunnerDeployment], created)


class _GroupRunner(Runner):
    @override
    async def cancel_all(self) -> None:
        """SIGTERM goes to the whole process group. Prefect would send another, and then sleep for 3 s."""


def serve_deployments(deployments: list[RunnerDeployment], owns_server: bool) -> None:
    """One run at a time: each takes all the cores."""
    runner = _GroupRunner(limit=1)
    deployment_ids = [cast(UUID, runner.add_deployment(deployment)) for deployment in deployments]
    names = ", ".join(deployment.full_name for deployment in deployments)
    log_warning(f"Serving {names}. `prefect deployment run NAME` starts a run now.")
    with get_client(sync_client=True) as client:
        if owns_server:  # its leases were in memory, so a killed run would hold its slot for ever
            for deployment_id in deployment_ids:
                if limit := client.read_deployment(deployment_id).global_concurrency_limit:
                    update = GlobalConcurrencyLimitUpdate(active_slots=0)
                    client.update_global_concurrency_limit(limit.name, update)

        def cancel_periodically() -> None:
            while True:
                time.sleep(CANCEL_INTERVAL_SECONDS)
                with suppress(httpx.HTTPError, PrefectException):  # the runner reports an outage
                    cancel_superseded_runs(client, deployment_ids)

        while cancel_superseded_runs(client, deployment_ids):  # the backlog may exceed one page
            pass
        Thread(target=cancel_periodically, daemon=True).start()
        asyncio.run(runner.start())
