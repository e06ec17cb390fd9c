"""A local directory that exports update in place. Only files that an export wrote are moved or replaced."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ovda.datasets.source import Source, SourceFileChangedError
from ovda.errors import InputError
from ovda.export.journal import FileRecord, Journal
from ovda.io.hashing import UNIQUE_NAME_PATTERN, generate_unique_name, hash_bytes, hash_file
from ovda.io.parallel import map_ordered
from ovda.io.terminal import create_progress_bar

COPY_THREAD_COUNT = 8
DIGEST_SUFFIX_LENGTH = 8
MAX_STEM_BYTES = 230  # leaves room for the suffix within the usual limit of 255
TEMPORARY_FILE = re.compile(rf"\.ovda-{UNIQUE_NAME_PATTERN}\.draft")


class ImageEntry(NamedTuple):
    source: Source
    source_path: str
    digest: str
    target: str
    """The requested path, relative to the output directory."""


@dataclass
class SyncResult:
    targets: list[str | None]
    """For each entry: its actual path, or None if the source file is missing or modified."""
    written_count: int = 0
    moved_count: int = 0
    retained_count: int = 0
    """Files of earlier exports whose images are not among the entries."""


class _Operation(NamedTuple):
    entry_index: int
    entry: ImageEntry
    link_target: str | None
    previous_target: str | None = None
    """An existing copy to rename, which spares reading the source."""


def add_name_suffix(path: str, suffix: str) -> str:
    directory, name = posixpath.split(path)
    stem, extension = posixpath.splitext(name)
    short_stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    return posixpath.join(directory, f"{short_stem}-{suffix}{extension}")


class ManagedDirectory:
    def __init__(self, root: Path, journal_name: str, metadata_names: Sequence[str] = ()) -> None:
        """`metadata_names` are the files besides images that the export may write."""
        self.root, self._journal, self._metadata_names = root, Journal(root, journal_name), metadata_names
        for name in metadata_names:
            self._check_replaceable(name)

    def write_metadata(self, contents: Mapping[str, bytes]) -> None:
        for name in self._metadata_names:
            if name in contents:
                self._publish(name, hash_bytes(contents[name]), contents[name])
            else:
                self._remove_file(name)

    def sync_images(self, entries: Sequence[ImageEntry], use_links: bool) -> SyncResult:
        """Give each entry a file. A copy is deleted only if another file now has the same image."""
        self.root.mkdir(parents=True, exist_ok=True)
        for file in self.root.iterdir():
            if TEMPORARY_FILE.fullmatch(file.name):  # left by a killed export
                file.unlink()
        result = SyncResult([None] * len(entries))
        operations = self._plan_operations(entries, use_links, result)
        with create_progress_bar("export", len(operations), "images") as progress_bar:
            for operation, data in map_ordered(_read_content, operations, COPY_THREAD_COUNT):
                self._apply_operation(operation, data, result)
                progress_bar.update()
        self._remove_superseded(entries, result)
        self._journal.compact()
        return result

    def _plan_operations(
        self, entries: Sequence[ImageEntry], use_links: bool, result: SyncResult
    ) -> list[_Operation]:
        """Return the work to do, and enter the files that are already up to date in `result`."""
        operations, reserved_targets = [], set[str]()
        for index, entry in enumerate(entries):
            link_target = entry.source.get_location(entry.source_path) if use_links else None
            target = next(
                target
                for target in _iter_candidate_targets(entry)
                if target.casefold() not in reserved_targets and self._is_usable(target, entry.digest)
            )
            reserved_targets.add(target.casefold())
            record = self._journal.records.get(target)
            if record:
                is_up_to_date = (record.digest, record.link_target) == (entry.digest, link_target)
            else:
                is_up_to_date = os.path.lexists(self.root / target)
            if is_up_to_date:
                result.targets[index] = target
            else:
                operations.append(_Operation(index, entry._replace(target=target), link_target))
        spare_copies = defaultdict(list)
        for target, record in self._journal.records.items():
            if not (use_links or record.link_target or target.casefold() in reserved_targets):
                spare_copies[record.digest].append(target)
        return [
            operation._replace(previous_target=copies.pop())
            if (copies := spare_copies[operation.entry.digest]) and self._journal.verify(copies[-1])
            else operation
            for operation in operations
        ]

    def _is_usable(self, target: str, digest: str) -> bool:
        """Return whether `target` is free, is an export's link, or already has the image."""
        if record := self._journal.records.get(target):
            return record.link_target is not None or record.digest == digest
        file = self.root / target
        return not os.path.lexists(file) or (file.is_file() and hash_file(file) == digest)

    def _apply_operation(self, operation: _Operation, data: bytes | None, result: SyncResult) -> None:
        entry = operation.entry
        if operation.previous_target:
            self._rename(self.root / operation.previous_target, entry.target, entry.digest, None)
            self._forget(operation.previous_target)
            result.moved_count += 1
        elif data is None:
            return
        else:
            self._publish(entry.target, entry.digest, data, operation.link_target)
            result.written_count += 1
        result.targets[operation.entry_index] = entry.target

    def _remove_superseded(self, entries: Sequence[ImageEntry], result: SyncResult) -> None:
        exported = [entry for entry, target in zip(entries, result.targets, strict=True) if target]
        targets, digests = set(result.targets), {entry.digest for entry in exported}
        locations = {entry.source.get_location(entry.source_path) for entry in exported}
        stored_digests = {
            entry.digest
            for entry, target in zip(entries, result.targets, strict=True)
            if target and (self.root / target).exists()  # a link may have broken since it was written
        }
        for target, record in list(self._journal.records.items()):
            if target in targets or target in self._metadata_names:
                continue
            if record.link_target:
                is_superseded = record.digest in digests or record.link_target in locations
                is_superseded |= not os.path.exists(record.link_target)
            else:
                is_superseded = record.digest in stored_digests
            if is_superseded:
                self._remove_file(target)
            else:
                result.retained_count += 1

    def _check_replaceable(self, name: str) -> None:
        """Raise `InputError` unless the file `name` is absent, or is as an earlier export wrote it."""
        if os.path.lexists(self.root / name) and not self._journal.verify(name):
            raise InputError(
                f"{self.root / name} was edited, or was not written by this export, and would be lost. "
                "Move it elsewhere, or give another directory."
            )

    def _remove_file(self, name: str) -> None:
        if self._journal.verify(name):
            (self.root / name).unlink()
            self._forget(name)

    def _publish(self, target: str, digest: str, data: bytes, link_target: str | None = None) -> None:
        temporary_path = self.root / f".ovda-{generate_unique_name()}.draft"
        try:
            if link_target:
                temporary_path.symlink_to(link_target)
            else:
                temporary_path.write_bytes(data)
            self._rename(temporary_path, target, digest, link_target)
        finally:
            temporary_path.unlink(missing_ok=True)

    def _rename(self, file: Path, target: str, digest: str, link_target: str | None) -> None:
        self._check_replaceable(target)  # it may have appeared since the plan was made
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        # Recorded first, so that a kill cannot leave a file that the next export does not recognize.
        self._journal.append(FileRecord.from_file(file, target, digest, link_target))
        file.replace(self.root / target)

    def _forget(self, target: str) -> None:
        del self._journal.records[target]
        with suppress(OSError):  # stops at the first directory that is not empty
            os.removedirs((self.root / target).parent)


def _iter_candidate_targets(entry: ImageEntry) -> Iterator[str]:
    yield entry.target
    suffix = entry.digest[:DIGEST_SUFFIX_LENGTH]
    yield add_name_suffix(entry.target, suffix)
    for index in count(2):
        yield add_name_suffix(entry.target, f"{suffix}-{index}")


def _read_content(operation: _Operation) -> tuple[_Operation, bytes | None]:
    """Links are verified too, so that a label is never attached to a modified image."""
    entry = operation.entry
    if operation.previous_target:
        return operation, None
    try:
        return operation, entry.source.read_verified(entry.digest, [entry.source_path])
    except SourceFileChangedError:
        return operation, None
