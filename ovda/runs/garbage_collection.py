"""Finds and removes the files of a store that no retained run references."""

import posixpath
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ovda.datasets.index import DigestCacheRecord
from ovda.errors import InputError
from ovda.io.hashing import KEY_PATTERN, UNIQUE_NAME_PATTERN, format_timestamp
from ovda.runs.disk_usage import DirectoryUsage, list_file_sizes, summarize_disk_usage
from ovda.runs.promotion import Pointer, get_claim_directory, get_relative_path
from ovda.runs.records import Run, iter_runs
from ovda.runs.retention import find_trained_classifiers, select_kept_runs
from ovda.store.features import Lease
from ovda.store.records import Artifact
from ovda.store.store import Store, get_artifact_directory, get_verification_path

GRACE_SECONDS = 2
MAX_RETENTION_DAYS = 36_500
_DIRECTORY_PATTERN = (
    f"stages/[a-z-]+/{KEY_PATTERN}(/checkpoints)?|(features|views|sources|new)/{KEY_PATTERN}"
    "|runs|predict-runs|uses|verified|current/[^/]+/[^/]+"
)
# Only files that match one of these three patterns are ever removed.
TIMESTAMPED_FILE = re.compile(
    rf"({_DIRECTORY_PATTERN})/{UNIQUE_NAME_PATTERN}(\.json|\.draft|-[a-z0-9-]+\.(json|parquet|safetensors))"
)
VERIFICATION_RECORD = re.compile(rf"verified/{KEY_PATTERN}\.json")
STAGE_RECORD = re.compile(rf"stages/[a-z-]+/{KEY_PATTERN}/record\.json")


@dataclass(frozen=True)
class RetentionPolicy:
    days: float
    result_count: int | None
    """Distinct results for each source and method. None also keeps every trained classifier."""

    def __post_init__(self) -> None:
        if (self.result_count or 0) < 0:
            raise InputError(f"--keep cannot be {self.result_count}. Give 0 or more.")
        if not 0 <= self.days <= MAX_RETENTION_DAYS:
            raise InputError(f"--days cannot be {self.days:g}. Give a number from 0 to {MAX_RETENTION_DAYS}.")


class CollectionResult(NamedTuple):
    removed_file_count: int
    removed_byte_count: int
    removed_runs: list[Run]
    usage_by_directory: dict[str, DirectoryUsage]


def collect_garbage(store: Store, policy: RetentionPolicy, dry_run: bool) -> CollectionResult:
    """Remove the files that `policy` does not retain. With `dry_run`, only return what would be removed."""
    if not store.fs.isdir(store.get_path("runs")) and not store.fs.isdir(store.get_path("models")):
        raise InputError(f"There is no store at {store.location}. Give its location with --store.")
    sizes = list_file_sizes(store)
    paths = find_unreferenced_files(store, sizes, policy)
    removed_runs = [run for run in iter_runs(store) if f"runs/{run.id}.json" in paths]
    if not dry_run:
        paths = remove_files(store, paths, policy)
    byte_count = sum(sizes[path] for path in paths)
    return CollectionResult(len(paths), byte_count, removed_runs, summarize_disk_usage(sizes, paths))


def find_unreferenced_files(store: Store, paths: Iterable[str], policy: RetentionPolicy) -> set[str]:
    cutoff, paths = datetime.now(UTC) - timedelta(days=policy.days), set(paths)
    expired_paths = set(filter(STAGE_RECORD.fullmatch, paths)) | {
        path
        for path in paths
        if (match := TIMESTAMPED_FILE.fullmatch(path)) and match["time"] < format_timestamp(cutoff)
    }
    trained_paths = find_trained_classifiers(paths) if policy.result_count is None else set()
    referenced_paths, promoted_ids = set(trained_paths), set()
    for directory in {path.rpartition("/")[0] for path in paths if re.match("current/[^/]+/[^/]+/", path)}:
        referenced_paths.update(
            store.list_records(directory)[:1]
        )  # the latest claim replaces a missing pointer
    for path in paths - expired_paths | referenced_paths:
        is_pointer = path in referenced_paths or re.fullmatch(r"current/[^/]+/[^/]+\.json", path)
        if path.startswith("current/") and is_pointer and (pointer := store.read_record(path, Pointer)):
            promoted_ids.add(pointer.run)
            referenced_paths.update(map(get_relative_path, [pointer.classifier, pointer.labels]))
        elif path.startswith("uses/") and (lease := store.read_record(path, Lease)):
            referenced_paths.update(lease.parts)
        elif re.fullmatch(rf"(sources|new)/{KEY_PATTERN}/record\.json", path):
            cache_record = store.read_record(path, DigestCacheRecord)
            referenced_paths.update([cache_record.file.path] if cache_record else [])
    for run in select_kept_runs(store, promoted_ids, cutoff, policy.result_count, trained_paths):
        referenced_paths.update(
            [f"runs/{run.id}.json", f"{get_claim_directory(run.dataset, run.method)}/{run.id}.json"]
        )
        referenced_paths.update(
            path for step in run.steps for path in _list_artifact_paths(store, step.artifact)
        )
    for path in filter(STAGE_RECORD.fullmatch, paths):
        artifact = store.read_record(path, Artifact)
        if artifact and (
            path in referenced_paths
            or artifact.created >= cutoff
            or not referenced_paths.isdisjoint(file.path for file in artifact.files.values())
        ):
            referenced_paths.update(_list_artifact_paths(store, artifact))
    unreferenced_paths = (
        expired_paths
        - referenced_paths
        - {path.removesuffix(".parquet") + ".json" for path in referenced_paths}
    )
    verification_paths = set(filter(VERIFICATION_RECORD.fullmatch, paths))
    return unreferenced_paths | verification_paths.difference(
        map(get_verification_path, paths - unreferenced_paths)
    )


def remove_files(store: Store, unreferenced_paths: set[str], policy: RetentionPolicy) -> set[str]:
    """Remove `unreferenced_paths`, except those that a concurrent run now uses. Return those removed."""
    # Delete records first, so that new runs get cache misses. Then wait for concurrent runs' leases.
    record_paths = {path for path in unreferenced_paths if path.endswith(".json")}
    for path in record_paths:
        store.remove(path)
    time.sleep(GRACE_SECONDS if unreferenced_paths - record_paths else 0)
    data_paths = (
        unreferenced_paths & find_unreferenced_files(store, list_file_sizes(store), policy) - record_paths
    )
    for path in data_paths:
        store.remove(path)
    store.remove_if_empty(
        {posixpath.dirname(path) for path in record_paths | data_paths if path.startswith("stages/")}
    )
    return record_paths | data_paths


def _list_artifact_paths(store: Store, artifact: Artifact) -> list[str]:
    file_paths = [file.path for file in [*artifact.files.values(), *artifact.parts]]
    return [f"{get_artifact_directory(artifact.stage, artifact.key)}/record.json", *file_paths]
