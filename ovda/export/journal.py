"""The record, inside an export's directory, of the files that ovda wrote there."""

import json
import os
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from ovda.io.filesystems import replace_file
from ovda.io.hashing import hash_file


class FileRecord(NamedTuple):
    target: str
    """The path relative to the export's directory."""
    digest: str
    link_target: str | None
    fingerprint: str
    """Tells the file that was written from an edited one, and from a user's file with equal content."""

    @classmethod
    def from_file(cls, file: Path, target: str, digest: str, link_target: str | None) -> FileRecord:
        return cls(target, digest, link_target, _read_fingerprint(file))


class Journal:
    """One JSON object a line. Appending keeps it valid at any point at which an export is killed."""

    def __init__(self, root: Path, name: str) -> None:
        self._root, self._file = root, root / name
        self.records: dict[str, FileRecord] = {}
        """By target, the files that are unchanged since they were written."""
        for line in self._file.read_bytes().splitlines() if self._file.is_file() else []:
            with suppress(ValueError, TypeError):  # a truncated line
                record = FileRecord(**json.loads(line))
                path = PurePath(record.target)
                if not (path.anchor or ".." in path.parts) and self._has_fingerprint(record):
                    self.records[record.target] = record

    def append(self, record: FileRecord) -> None:
        with self._file.open("ab") as stream:
            stream.write(_encode_record(record))
        self.records[record.target] = record

    def compact(self) -> None:
        replace_file(str(self._file), b"".join(map(_encode_record, self.records.values())))

    def verify(self, target: str) -> bool:
        """Return whether `target` is exactly as it was written, so that it may be moved or deleted."""
        if not ((record := self.records.get(target)) and self._has_fingerprint(record)):
            return False
        file = self._root / target
        return file.is_symlink() if record.link_target else hash_file(file) == record.digest

    def _has_fingerprint(self, record: FileRecord) -> bool:
        try:
            return _read_fingerprint(os.path.join(self._root, record.target)) == record.fingerprint
        except FileNotFoundError, NotADirectoryError:
            return False


def _read_fingerprint(file: Path | str) -> str:
    """A rename changes neither value."""
    stat = os.lstat(file)
    return f"{stat.st_size} {stat.st_mtime_ns}"


def _encode_record(record: FileRecord) -> bytes:
    """The line break comes first, to terminate a truncated line."""
    return b"\n" + json.dumps(record._asdict()).encode()
