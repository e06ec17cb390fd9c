"""Writes a prefect.yaml with a scheduled deployment for each manifest."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from ruamel.yaml import YAML

from ovda.datasets.manifest import list_shipped_manifests
from ovda.errors import InputError
from ovda.flows.deployments import build_deployments
from ovda.flows.schedules import parse_schedules
from ovda.outputs.files import check_output, write_output
from ovda.pipeline.request import get_store_location

HEADER = b"# Written by `ovda deploy`, which replaces this file. Apply it with `prefect deploy --all`.\n"


@dataclass(frozen=True, kw_only=True)
class DeploymentRequest:
    manifests: Sequence[str]
    """If empty, all shipped manifests."""
    store: str | None
    root: str | None
    work_pool: str
    work_queue: str | None
    job_variables: Mapping[str, Any]
    tags: Sequence[str]
    concurrency_limit: int

    def __post_init__(self) -> None:
        if self.concurrency_limit < 1:
            raise InputError(f"--concurrency-limit cannot be {self.concurrency_limit}. Give 1 or more.")


def write_deployment_file(request: DeploymentRequest, location: str) -> list[dict[str, Any]]:
    """Return the deployments that were written to `location`."""
    check_output(location, "deployment file", _has_header)
    manifests, store = request.manifests or list_shipped_manifests(), get_store_location(request.store)
    deployments = build_deployments(manifests, store, request.root, request.concurrency_limit)
    for deployment in deployments:
        parse_schedules(deployment)  # rejects an invalid cron expression
        deployment["work_pool"] = {
            "name": request.work_pool,
            "work_queue_name": request.work_queue,
            "job_variables": deepcopy(dict(request.job_variables)),  # a shared object would be a YAML alias
        }
        deployment["tags"] = ["ovda", *request.tags]
    write_output(location, HEADER + _encode_yaml(deployments), "deployment file", _has_header)
    return deployments


def _encode_yaml(deployments: list[dict[str, Any]]) -> bytes:
    yaml, buffer = YAML(), BytesIO()
    yaml.version, yaml.width = (1, 1), 10_000  # Prefect reads 1.1, in which a name such as `no` needs quotes
    yaml.dump({"pull": [], "deployments": deployments}, buffer)
    return buffer.getvalue()


def _has_header(data: bytes) -> bool:
    return data.startswith(HEADER.strip())
