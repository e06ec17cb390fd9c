"""Files and records under one fsspec URL."""

import errno
import json
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BytesIO

import polars as pl

from ovda.errors import InputError, OvdaError
from ovda.io.filesystems import get_file_fingerprint, is_bucket_url, is_url, open_location, replace_file
from ovda.io.hashing import (
    KEY_PATTERN,
    UNIQUE_NAME_PATTERN,
    compute_cache_key,
    generate_unique_name,
    hash_bytes,
)
from ovda.io.remote import RemoteFileSystem
from ovda.store.records import FORMAT_VERSION, Artifact, FileRef, Record, VerifiedFile

DATA_FILE_PATH = re.compile(
    rf"(?P<store>.*)/(?P<path>(stages/[a-z-]+|features|views|sources|new)/{KEY_PATTERN}/"
    rf"{UNIQUE_NAME_PATTERN}-[^/]+)"
)


class Store:
    def __init__(self, location: str) -> None:
        """`location` is absolute. Nothing is created until something is written."""
        self.location = location
        self.fs, self.root = open_location(location)
        self._verified_fingerprints: dict[FileRef, str] = {}
        self._can_record_fingerprints = True

    def get_file_url(self, file: FileRef) -> str:
        return self.get_url(file.path)

    def get_url(self, relative_path: str) -> str:
        path = self.get_path(relative_path)
        return self.fs.unstrip_protocol(path) if is_url(self.location) else path

    def get_path(self, relative_path: str) -> str:
        return posixpath.join(self.root, relative_path)

    def translate_errors(self) -> AbstractContextManager[None]:
        """Return a context that raises `TransientError` if reading an open remote file fails."""
        return self.fs.translate_errors() if isinstance(self.fs, RemoteFileSystem) else nullcontext()

    def put(self, directory: str, name: str, data: bytes) -> FileRef:
        """Write a data file under a new, unique name that ends in `name`."""
        relative_path = f"{directory}/{generate_unique_name()}-{name}"
        self._write_file(relative_path, data)
        fingerprint = get_file_fingerprint(self.fs.info(self.get_path(relative_path)))
        return FileRef(path=relative_path, size=len(data), digest=hash_bytes(data), stamp=fingerprint)

    def put_table(self, directory: str, name: str, table: pl.DataFrame) -> FileRef:
        buffer = BytesIO()
        table.write_parquet(buffer)
        return self.put(directory, f"{name}.parquet", buffer.getvalue())

    def read(self, file: FileRef) -> bytes:
        with suppress(FileNotFoundError):
            data = self.fs.cat_file(self.get_path(file.path))
            if hash_bytes(data) == file.digest:
                return data
        raise CorruptFileError(
            f"{self.get_file_url(file)} is missing, or has changed since it was written. "
            "Delete it and run `ovda adapt` again, which rebuilds it."
        )

    def read_table(self, file: FileRef) -> pl.DataFrame:
        return pl.read_parquet(BytesIO(self.read(file)))

    def is_intact(self, file: FileRef) -> bool:
        """Return whether `file` matches its digest. It is hashed only if its fingerprint is unverified."""
        try:
            fingerprint = get_file_fingerprint(self.fs.info(self.get_path(file.path)))
            if not (fingerprint and self._is_verified(file, fingerprint)):
                self.read(file)
                self._record_fingerprint(file, fingerprint)
        except FileNotFoundError, CorruptFileError:
            return False
        return True

    def _is_verified(self, file: FileRef, fingerprint: str) -> bool:
        if fingerprint in (file.stamp, self._verified_fingerprints.get(file)):
            return True
        record = self.read_record(get_verification_path(file.path), VerifiedFile)
        return record is not None and (record.digest, record.stamp) == (file.digest, fingerprint)

    def _record_fingerprint(self, file: FileRef, fingerprint: str) -> None:
        self._verified_fingerprints[file] = fingerprint
        if fingerprint and self._can_record_fingerprints:
            record = VerifiedFile(digest=file.digest, stamp=fingerprint)
            try:
                self.write_record(get_verification_path(file.path), record)
            except OSError, OvdaError:  # a read-only or full store is still readable
                self._can_record_fingerprints = False

    def remove(self, relative_path: str) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.get_path(relative_path))

    def remove_if_empty(self, directories: Iterable[str]) -> None:
        """Remove the empty ones of `directories`. Does nothing in a remote store."""
        for directory in [] if is_url(self.location) else sorted(directories, reverse=True):
            with suppress(OSError):
                self.fs.rmdir(self.get_path(directory))

    def write_record(self, relative_path: str, record: Record) -> None:
        self._write_file(relative_path, record.model_dump_json(indent=1).encode())

    def read_record[RecordT: Record](self, relative_path: str, record_class: type[RecordT]) -> RecordT | None:
        """Return the record, or None if it is missing, truncated or invalid."""
        try:
            fields = json.loads(self.fs.cat_file(self.get_path(relative_path)))
            if fields["format"] > FORMAT_VERSION:
                raise InputError(f"The store {self.location} was written by a newer ovda. Upgrade ovda.")
            return record_class.model_validate(fields)
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return None

    def list_records(self, directory: str) -> list[str]:
        """Return the relative paths of the records in `directory`, newest first."""
        try:
            self.fs.invalidate_cache()
            names = [posixpath.basename(path) for path in self.fs.ls(self.get_path(directory), detail=False)]
        except FileNotFoundError:
            return []
        return [f"{directory}/{name}" for name in sorted(names, reverse=True) if name.endswith(".json")]

    def write_artifact(self, artifact: Artifact) -> None:
        self.write_record(f"{get_artifact_directory(artifact.stage, artifact.key)}/record.json", artifact)

    def read_artifact(self, stage: str, key: str) -> Artifact | None:
        """Return the artifact recorded under `key`, without verifying its files."""
        return self.read_record(f"{get_artifact_directory(stage, key)}/record.json", Artifact)

    def find_intact_artifact(self, stage: str, key: str) -> Artifact | None:
        """Return the artifact recorded under `key` if all its files are intact, or else None."""
        artifact = self.read_artifact(stage, key)
        if artifact and all(map(self.is_intact, [*artifact.files.values(), *artifact.parts])):
            return artifact
        return None

    def _write_file(self, relative_path: str, data: bytes) -> None:
        try:
            if is_url(self.location):
                if not is_bucket_url(self.location):
                    self.fs.makedirs(posixpath.dirname(self.get_path(relative_path)), exist_ok=True)
                self.fs.pipe_file(self.get_path(relative_path), data)
            else:
                replace_file(self.get_path(relative_path), data)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OvdaError(
                f"The disk of the store {self.location} is full. Free some space, for example with "
                "`ovda gc`, and rerun the command to resume."
            ) from error


class CorruptFileError(OvdaError):
    pass


def get_artifact_directory(stage: str, key: str) -> str:
    return f"stages/{stage}/{key}"


def get_verification_path(relative_path: str) -> str:
    return f"verified/{compute_cache_key(relative_path)}.json"


def split_store_path(location: str) -> tuple[str, str] | None:
    """If `location` is a data file of any store, return the store's location and the relative path."""
    resolved = location if is_url(location) else os.path.realpath(location)
    # The store's own directories may be symbolic links, so the unresolved path counts too.
    for candidate in (location, resolved):
        if match := DATA_FILE_PATH.fullmatch(candidate.replace(os.sep, "/")):
            return match["store"], match["path"]
    return None
