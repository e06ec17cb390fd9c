"""Builds an export in a staging directory and publishes it, replacing only an interrupted export's files."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fsspec.implementations.local import LocalFileSystem

from ovda.classifier.serialization import CLASSIFIER_FILE, add_digest
from ovda.errors import InputError, TransientError
from ovda.io.filesystems import check_bucket, is_bucket_url, open_location
from ovda.io.hashing import hash_bytes, hash_file
from ovda.io.terminal import log_warning

STAGING_PREFIX = ".ovda-"
JOURNAL_FILE = ".ovda-export.json"
"""Maps each file to its SHA-256. Published first and deleted last, it marks an interrupted export."""
EXPORT_ENTRY = re.compile(
    r"model|vision|images|README\.md|classifier\.(safetensors|onnx.*)|\.ovda-export\.json"
)
REQUIRED_FILES = {
    CLASSIFIER_FILE,
    "README.md",
    "model/open_clip_config.json",
    "model/open_clip_model.safetensors",
}


def check_destination(location: str) -> None:
    """Raise `InputError` if `location` holds anything that an interrupted export cannot have left."""
    check_bucket(location)
    _list_leftovers(location)


@contextmanager
def stage_export(location: str) -> Iterator[Path]:
    """Yield an empty directory, and publish its content to `location` on success."""
    fs, path = open_location(location)
    is_local = isinstance(fs, LocalFileSystem)
    if is_local:
        Path(path).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=STAGING_PREFIX, dir=path if is_local else None) as temporary_directory:
        staging_directory = Path(temporary_directory).resolve()
        yield staging_directory
        files = filter(Path.is_file, staging_directory.rglob("*"))
        digests = {file.relative_to(staging_directory).as_posix(): hash_file(file) for file in files}
        _remove_leftovers(location, digests)
        (staging_directory / JOURNAL_FILE).write_text(json.dumps(digests))
        if is_local:
            _move_entries(staging_directory, Path(path))
        else:
            for name in sorted([JOURNAL_FILE, *digests], key=_get_publish_order):
                fs.put_file(str(staging_directory / name), f"{path.rstrip('/')}/{name}")
    try:
        fs.rm_file(f"{path.rstrip('/')}/{JOURNAL_FILE}")
    except TransientError as error:  # for example, credentials without permission to delete
        log_warning(
            f"{error} The export is complete. Delete its {JOURNAL_FILE}, or the next one replaces it."
        )


def _get_publish_order(name: str) -> tuple[bool, bool]:
    """Return a sort key that puts the classifier last, so that a partial export cannot be loaded."""
    return name != JOURNAL_FILE, name == CLASSIFIER_FILE


def _move_entries(staging_directory: Path, output_directory: Path) -> None:
    for entry in output_directory.iterdir():
        if entry.is_dir() and entry.name != staging_directory.name:
            if _is_staging_directory(entry):
                shutil.rmtree(entry)
            else:
                for directory, _, _ in entry.walk(top_down=False):
                    directory.rmdir()
    for entry in sorted(staging_directory.iterdir(), key=lambda entry: _get_publish_order(entry.name)):
        entry.replace(output_directory / entry.name)


def _list_leftovers(location: str) -> list[str]:
    """Return the relative paths of the files in `location`, without staging directories and markers."""
    fs, path = open_location(location)
    if fs.isfile(path) and not (is_bucket_url(location) and fs.size(path) == 0):
        raise _create_error(location, "it is a file")
    if isinstance(fs, LocalFileSystem):
        entries = Path(path).iterdir() if fs.isdir(path) else []
        names = []
        for entry in entries:
            if _is_staging_directory(entry):
                continue
            if entry.is_symlink() or not EXPORT_ENTRY.fullmatch(entry.name):
                raise _create_error(location, f"it holds {entry.name}")
            files = [entry] if entry.is_file() else filter(Path.is_file, entry.rglob("*"))
            names += [file.relative_to(path).as_posix() for file in files]
    else:
        fs.invalidate_cache()
        relative_paths = (name.removeprefix(path).lstrip("/") for name in fs.find(path))
        names = [name for name in relative_paths if name and not name.endswith("/")]
    for name in names:
        if not EXPORT_ENTRY.fullmatch(name.partition("/")[0]):
            raise _create_error(location, f"it holds {name}")
    if JOURNAL_FILE not in names and REQUIRED_FILES.issubset(names):
        raise _create_error(location, "it holds a complete export")
    return names


def _remove_leftovers(location: str, new_digests: dict[str, str]) -> None:
    """Remove the files in `location` if each matches the journal, or is identical in the new export."""
    fs, path = open_location(location)
    names, journal = set(_list_leftovers(location)), {}
    if JOURNAL_FILE in names:
        names.remove(JOURNAL_FILE)
        with suppress(ValueError):
            journal = json.loads(fs.cat_file(f"{path}/{JOURNAL_FILE}"))
    for name in sorted(names):
        expected_digests = {journal.get(name), new_digests.get(name)} - {None}
        if not (
            expected_digests and expected_digests & _compute_digests(name, fs.cat_file(f"{path}/{name}"))
        ):
            raise _create_error(location, f"it holds {name}")
    for name in sorted(names, key=_get_publish_order, reverse=True):
        fs.rm_file(f"{path}/{name}")


def _compute_digests(name: str, data: bytes) -> set[str]:
    """Return the digest of `data` and, for a classifier, that of `data` with an embedded digest added."""
    digests = {hash_bytes(data)}
    if name == CLASSIFIER_FILE:
        with suppress(KeyError, TypeError, ValueError):
            digests.add(hash_bytes(add_digest(data)))
    return digests


def _is_staging_directory(path: Path) -> bool:
    is_candidate = path.name.startswith(STAGING_PREFIX) and path.is_dir(follow_symlinks=False)
    return is_candidate and all(EXPORT_ENTRY.fullmatch(entry.name) for entry in path.iterdir())


def _create_error(location: str, reason: str) -> InputError:
    return InputError(
        f"{location} is not an empty directory: {reason}. An export overwrites nothing. Give a new directory."
    )
