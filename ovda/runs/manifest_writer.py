"""Writes the manifest that repeats a request."""

import posixpath
from io import StringIO
from typing import Any

from ruamel.yaml import YAML

from ovda.datasets.class_names import ClassList
from ovda.datasets.manifest import (
    MANIFEST_SUFFIXES,
    Manifest,
    find_manifest_file,
    format_class_entries,
    get_base_directory,
    read_manifest,
    resolve_data_location,
)
from ovda.errors import InputError
from ovda.io.filesystems import open_location, replace_file, resolve_location
from ovda.io.terminal import log_warning
from ovda.pipeline.locations import resolve_option_paths
from ovda.pipeline.request import Request
from ovda.runs.remembered import get_run_request, serialize_request
from ovda.runs.results import Results

PATH_KEYS = ("data", "classes", "corrections", "truth", "out")


def write_run_manifest(results: Results, raw_location: str) -> str:
    """Write the manifest of a run to a new file, and return its location."""
    location, run = resolve_location(raw_location), results.run
    if not location.lower().endswith(MANIFEST_SUFFIXES):
        raise InputError(f"The manifest {raw_location} must end in .yaml or .yml.")
    fs, path = open_location(location)
    if fs.exists(path):
        raise InputError(f"{location} exists and would be lost. Give another name, or delete it first.")
    if run.request is None:
        log_warning(f"Run {run.id} did not record its flags. Add any settings, wordings and label files.")
    # The method and the model are named, so that another default cannot change the job.
    request = get_run_request(results).model_copy(update={"method": run.method, "model": run.model})
    if request.sample:
        log_warning(f"A manifest has no --sample {request.sample}: it labels every image.")
    replace_file(location, format_manifest(request, None, get_base_directory(location)).encode())
    return location


def format_manifest(request: Request, classes: ClassList | None, directory: str) -> str:
    """Return the YAML of a manifest in `directory` for `request`. `classes` replace the request's own."""
    flags = serialize_request(request)
    fields = _read_source_fields(request)
    fields |= flags | {"settings": fields.get("settings", {}) | flags.get("settings", {})}
    if classes:
        entries = format_class_entries(classes.entries)
        fields["classes"] = [
            entry if isinstance(entry, str) else entry.model_dump(mode="json", exclude_defaults=True)
            for entry in entries
        ]
        is_implied = ClassList(classes.entries).background == classes.background
        fields["background"] = None if is_implied else classes.background
    for key in PATH_KEYS:
        if isinstance(fields.get(key), str):
            fields[key] = _make_relative(fields[key], directory)
    yaml, stream = YAML(pure=True), StringIO()
    yaml.width = 4096
    yaml.dump(
        {key: fields[key] for key in Manifest.model_fields if fields.get(key) not in (None, {})}, stream
    )
    return stream.getvalue()


def _read_source_fields(request: Request) -> dict[str, Any]:
    """Return the keys of the manifest that `request.source` names, or else `data`, with absolute paths."""
    if (file := find_manifest_file(request.source, request.root)) is None:
        return {"data": resolve_location(request.source)}
    manifest, directory = read_manifest(file), get_base_directory(file)
    data_location = resolve_data_location(manifest, resolve_location(request.root or directory))
    fields = resolve_option_paths(manifest.model_dump(mode="json", exclude_defaults=True), directory)
    return fields | {"data": data_location}


def _make_relative(location: str, directory: str) -> str:
    """A file below `directory` is named relative to it, so that the two can move together."""
    return "." if location == directory else location.removeprefix(posixpath.join(directory, ""))
