"""Resolves an export, a store, a `current` pointer or a file to a verified classifier."""

import posixpath
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from ovda.classifier.serialization import CLASSIFIER_FILE, is_classifier_intact, resolve_model_path
from ovda.errors import InputError, TransientError
from ovda.io.filesystems import open_location, read_user_file, resolve_location
from ovda.runs.promotion import Pointer, get_relative_path
from ovda.runs.records import iter_runs
from ovda.runs.results import Results
from ovda.runs.run_selection import find_run
from ovda.store.records import Artifact, FileRef
from ovda.store.store import CorruptFileError, Store, split_store_path

if TYPE_CHECKING:
    from ovda.classifier.classifier import Classifier


def load_classifier(location: str) -> Classifier:
    from safetensors import SafetensorError

    from ovda.classifier.classifier import Classifier

    try:
        file, data = read_classifier(resolve_location(location))
        classifier = Classifier.from_bytes(data)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{location} is not a valid ovda classifier. Give an exported directory, or the file of a run."
        ) from error
    vision = classifier.vision and resolve_model_path(file, classifier.vision)
    return replace(classifier, model=resolve_model_path(file, classifier.model), vision=vision)


def read_classifier(location: str) -> tuple[str, bytes]:
    """Return the location and the verified content of the classifier file that `location` resolves to."""
    file = find_classifier_file(location)
    if store_path := split_store_path(file):
        store, recorded_file = Store(store_path[0]), None
        try:
            recorded_file = _find_recorded_file(store, store_path[1])
        except (PermissionError, TransientError) as error:  # a consumer may have access to this one file only
            if not isinstance(error.__cause__ or error, PermissionError):
                raise
        if recorded_file:
            return file, store.read(recorded_file)
    data = read_user_file(file, "classifier")
    if not is_classifier_intact(data):
        raise CorruptFileError(f"{file} has changed since it was written. Copy or export it again.")
    return file, data


def find_classifier_file(location: str, run_id: str | None = None, dataset: str | None = None) -> str:
    """Resolve an export, a store or a pointer to its classifier file. `run_id` and `dataset` need a store."""
    fs, path = open_location(location)
    is_directory = not location.endswith(".json") and fs.isdir(path)
    is_export = is_directory and fs.isfile(posixpath.join(path, CLASSIFIER_FILE))
    if is_directory and not is_export:
        if not fs.isdir(posixpath.join(path, "runs")):
            raise InputError(f"{location} is neither an exported classifier nor a store. Check the path.")
        store = Store(location)
        run = find_run(store, "predict", run_id, dataset, prefer_current=True)
        return store.get_file_url(Results(store, run).classifier_file)
    if run_id or dataset:
        raise InputError(f"--run and --dataset select a run of a store, and {location} is not a store.")
    if is_export:
        return posixpath.join(location, CLASSIFIER_FILE)
    return _resolve_pointer(location) if location.endswith(".json") else location


def _resolve_pointer(location: str) -> str:
    try:
        pointer = Pointer.model_validate_json(read_user_file(location, "classifier"))
    except ValueError as error:
        raise InputError(f"{location} is not a store's `current` pointer. Check the path.") from error
    store, relative_path = Store(location.rsplit("/", 3)[0]), get_relative_path(pointer.classifier)
    if not _find_recorded_file(store, relative_path):
        raise InputError(f"{location} names a run that its store lacks. Use the file where it was written.")
    return store.get_url(relative_path)


def _find_recorded_file(store: Store, relative_path: str) -> FileRef | None:
    """Search the stage record and then the run records, since `--refresh` replaces the former."""
    record = store.read_record(f"{posixpath.dirname(relative_path)}/record.json", Artifact)
    artifacts = chain(
        [record] if record else [], (step.artifact for run in iter_runs(store) for step in run.steps)
    )
    files = (file for artifact in artifacts for file in artifact.files.values())
    return next((file for file in files if file.path == relative_path), None)
