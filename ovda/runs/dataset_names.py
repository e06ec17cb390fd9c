"""Prevents two sources from sharing one data set name, and therefore one `current` pointer."""

import os
import shlex
from contextlib import suppress

from ovda.datasets.source import Source, SourceFileChangedError
from ovda.errors import InputError, TransientError, format_truncated_list
from ovda.io.filesystems import is_url, open_location
from ovda.runs.promotion import get_sources, list_promotions
from ovda.runs.records import Run, read_run
from ovda.runs.results import Results
from ovda.store.store import CorruptFileError, Store

MOVE_CHECK_SAMPLE_SIZE = 16


def check_dataset_name(store: Store, dataset: str, source: Source) -> None:
    """Raise `InputError` if the name `dataset` belongs to another source, unless that one was moved."""
    promotions = list_promotions(store, dataset)
    known_sources = get_sources(store, promotions)
    if not known_sources or _normalize_location(source.location) in map(_normalize_location, known_sources):
        return
    run = next(filter(None, (read_run(store, promotion.pointer.run) for promotion in promotions)), None)
    if run and not _is_existing_location(run.source) and _has_same_images(Results(store, run), source):
        return
    remedy = (
        f"run `ovda promote {run.id} --source {shlex.quote(source.location)} "
        f"--store {shlex.quote(store.location)}` once"
        if run
        else f"delete its directory in {store.get_url('current')}"
    )
    raise InputError(
        f"The data set name {dataset!r} already belongs to {format_truncated_list(sorted(known_sources))} "
        f"in this store, and this manifest's data is {source.location}. Give the manifest another `name`, "
        f"or use another --store. If it is the same data set in a new location, {remedy}."
    )


def check_run_source(store: Store, run: Run, new_source: str | None) -> None:
    """Raise `InputError` if promoting `run` would take over the pointer of another source."""
    known_sources = get_sources(store, list_promotions(store, run.dataset))
    if known_sources and run.source not in known_sources | {new_source}:
        raise InputError(
            f"The data set name {run.dataset!r} belongs to {format_truncated_list(sorted(known_sources))}, "
            f"and run {run.id} read {run.source}. "
            f"If it is the same data set, add --source {shlex.quote(run.source)}."
        )


def _normalize_location(location: str) -> str:
    location = location.removeprefix("file://")
    return location.rstrip("/") if is_url(location) else os.path.realpath(location)


def _is_existing_location(location: str) -> bool:
    """Return True also for a location that cannot be queried, since it may still exist."""
    try:
        fs, path = open_location(location)
        return fs.exists(path)
    except InputError, TransientError:
        return True


def _has_same_images(results: Results, source: Source) -> bool:
    """Return whether `source` has most of a sample of the run's images, under the same paths."""
    try:
        images = results.read_table("index").drop_nulls("digest").sort("digest").head(MOVE_CHECK_SAMPLE_SIZE)
    except CorruptFileError:
        return False
    match_count = 0
    for path, digest in images.select("path", "digest").rows():
        with suppress(SourceFileChangedError, OSError):
            source.read_verified(digest, [path])
            match_count += 1
    return match_count > len(images) / 2
