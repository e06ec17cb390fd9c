"""Cancels scheduled runs that are still waiting when a later run of the same schedule is due."""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled


def cancel_superseded_runs(client: SyncPrefectClient, deployment_ids: Sequence[UUID]) -> int:
    """Return how many were cancelled. Runs that a user started or retried are kept."""
    is_due = {
        "deployment_id": {"any_": deployment_ids},
        "state": {"name": {"any_": ["Scheduled", "Late"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    runs = client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(is_due), sort=FlowRunSort.EXPECTED_START_TIME_DESC
    )
    newest_runs, cancelled_count = [], 0
    for run in runs:
        if not run.auto_scheduled:
            continue
        if (key := (run.deployment_id, run.parameters)) in newest_runs:
            client.set_flow_run_state(run.id, Cancelled(message="A later run of this schedule is due."))
            cancelled_count += 1
        else:
            newest_runs.append(key)
    return cancelled_count
