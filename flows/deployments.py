"""Builds the entries of prefect.yaml from manifests."""

from collections.abc import Sequence
from typing import Any

from ovda.datasets.manifest import Schedule, find_manifest_file, list_shipped_manifests, read_manifest
from ovda.errors import InputError, format_suggestion
from ovda.io.filesystems import resolve_location

# By module, so that a worker needs the package and no checkout.
ADAPT, PREDICT = "ovda.flows.adaptation.adapt", "ovda.flows.prediction.predict"


def build_deployments(
    manifests: Sequence[str], store: str, root: str | None, limit: int = 1
) -> list[dict[str, Any]]:
    """Return the deployments. Each holds only its manifest's location, so every run rereads the file."""
    deployments: dict[str, dict[str, Any]] = {}
    for raw_name in manifests:
        is_shipped = raw_name in list_shipped_manifests()
        if is_shipped and not root:
            raise InputError(f"The manifest {raw_name} needs --root, the directory that holds its data.")
        if not (file := find_manifest_file(raw_name, root if is_shipped else None)):
            suggestion = format_suggestion(raw_name, list_shipped_manifests())
            raise InputError(f"{raw_name} is no manifest. Give a .yaml file. {suggestion}")
        manifest = read_manifest(file)
        if any(character in str(manifest.name) for character in "/%&><"):  # Prefect refuses them
            raise InputError(f"A deployment's name cannot hold / % & > or <. Change `name` in {file}.")
        parameters = {
            "source": raw_name if is_shipped else _resolve_for_worker(raw_name),
            "store": _resolve_for_worker(store),
        }
        parameters |= {"root": _resolve_for_worker(root)} if root else {}
        flows_by_name = {str(manifest.name): (ADAPT, manifest.schedule)}
        if manifest.predict_schedule:
            flows_by_name[f"{manifest.name}-predict"] = PREDICT, manifest.predict_schedule
        for name, (entrypoint, schedule) in flows_by_name.items():
            if name in deployments:
                raise InputError(f"Two manifests are named {name!r}. Give one of them another `name`.")
            deployments[name] = {
                "name": name,
                "entrypoint": entrypoint,
                "parameters": dict(parameters),
                "schedules": [_build_schedule(schedule, file)] if schedule else [],
                "concurrency_limit": {"limit": limit, "collision_strategy": "CANCEL_NEW"},
            }
    return list(deployments.values())


def _resolve_for_worker(location: str) -> str:
    """Return an absolute location, but keep `~/`: a worker has its own working directory and home."""
    return location if location.startswith("~/") else resolve_location(location)


def _build_schedule(schedule: Schedule, file: str) -> dict[str, Any]:
    from zoneinfo import available_timezones

    if schedule.timezone not in (zones := available_timezones() | {"UTC"}):
        raise InputError(
            f"Unknown timezone {schedule.timezone!r} in {file}. "
            f"{format_suggestion(schedule.timezone, sorted(zones))}"
        )
    return {"cron": schedule.cron, "timezone": schedule.timezone, "active": not schedule.paused}
