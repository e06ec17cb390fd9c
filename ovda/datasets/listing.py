"""Lists the images below a directory, and records every other file with the reason to omit it."""

import errno
import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from stat import S_ISREG
from typing import NamedTuple

from ovda.datasets.file_types import is_ignored_name, is_image_name
from ovda.datasets.omissions import MAX_IGNORED_FILES, OmissionCounts, Reason
from ovda.io.limits import MAX_IMAGE_BYTES, MB

BROKEN_LINK_ERRNOS = (errno.ENOENT, errno.ELOOP, errno.ENOTDIR)
# Fingerprints of files that are listed only so that the index reports them as skipped.
MISSING, DENIED, INVALID_NAME = "missing", "denied", "invalid name"
ABSENT, NOT_A_FILE = "absent", "not a file"
SKIP_REASONS = {
    ABSENT: "no such file",
    NOT_A_FILE: "not a regular file",
    MISSING: "a broken link",
    DENIED: "permission denied",
    INVALID_NAME: "the path is not valid UTF-8; rename it",
}


class ImageFile(NamedTuple):
    path: str
    """Relative to the source, with forward slashes."""
    size: int
    stamp: str

    @property
    def skip_reason(self) -> str | None:
        """The reason to skip the file without reading it, or None."""
        if self.size > MAX_IMAGE_BYTES:
            return f"larger than {MAX_IMAGE_BYTES // MB:,} MB"
        return SKIP_REASONS.get(self.stamp)


class Listing:
    def __init__(self) -> None:
        self.images: list[ImageFile] = []
        self.other_files: list[str] = []
        """Paths without an image extension. Some may be shards."""
        self.directories: set[str] = set()
        self._omitted: OmissionCounts = defaultdict(Counter)

    def add_directory(
        self, directory: str, prefix: str = "", ancestors: frozenset[str] = frozenset()
    ) -> None:
        """Walk a local directory. Unlike fsspec's walk, this follows links, except those to an ancestor."""
        real_path = os.path.realpath(directory)
        if real_path in ancestors:
            return
        if prefix:
            self.directories.add(_escape_path(prefix[:-1]))
        try:
            children = os.scandir(directory)
        except FileNotFoundError:  # removed since its parent was listed
            return
        except PermissionError:
            self._record_omission("unreadable_directory", prefix[:-1] or ".")
            return
        with children:
            for child in children:
                path = prefix + child.name
                if not (os.path.isdir(child) if child.is_symlink() else child.is_dir()):
                    self._add_file(child, path)
                elif is_ignored_name(child.name):
                    self._add_ignored_directory(child, path)
                else:
                    self.add_directory(child.path, f"{path}/", ancestors | {real_path})

    def add_omitted(self, files: Iterable[tuple[str, Reason | None]]) -> None:
        """Record paths that are not source images. A missing reason is derived from the path."""
        for path, reason in files:
            self.add_parents(path)
            *directories, name = path.split("/")
            if ignored := next(filter(is_ignored_name, directories), None):
                if is_image_name(name):
                    self._record_omission("ignored_directory", ignored)
            elif reason or name.startswith("."):
                self._record_omission(reason or "hidden_file", _get_extension(name))
            else:
                self.other_files.append(path)

    def add_parents(self, path: str) -> None:
        while (path := path.rpartition("/")[0]) and path not in self.directories:
            self.directories.add(_escape_path(path))

    def count_omitted(self) -> OmissionCounts:
        extensions = Counter(_escape_path(_get_extension(path)) for path in self.other_files)
        counts: OmissionCounts = {**self._omitted, "unsupported_extension": extensions}
        return {reason: groups for reason, groups in counts.items() if groups}

    def _add_file(self, child: os.DirEntry[str], path: str) -> None:
        if child.name.startswith("."):
            self._record_omission("hidden_file", _get_extension(child.name))
        elif not is_image_name(path):
            self.other_files.append(path)
        elif (image := describe_local_file(child, path)).stamp == NOT_A_FILE:
            self._record_omission("special_file", _get_extension(path))
        else:
            self.images.append(image)

    def _add_ignored_directory(self, child: os.DirEntry[str], path: str) -> None:
        self.directories.add(_escape_path(path))
        names = (name for _, _, file_names in os.walk(child.path) for name in file_names)
        if image_count := sum(map(is_image_name, islice(names, MAX_IGNORED_FILES))):
            self._record_omission("ignored_directory", child.name, image_count)

    def _record_omission(self, reason: Reason, group: str, count: int = 1) -> None:
        self._omitted[reason][_escape_path(group)] += count


def describe_local_file(file: os.DirEntry[str] | str, path: str) -> ImageFile:
    """Return the size and fingerprint of `file`, whose path within the source is `path`."""
    if not path.isascii() and (escaped_path := _escape_path(path)) != path:
        return ImageFile(escaped_path, 0, INVALID_NAME)
    try:
        stat = os.stat(file) if isinstance(file, str) else file.stat()  # on Windows, the listing has it
    except PermissionError:
        return ImageFile(path, 0, DENIED)
    except OSError as error:
        if error.errno not in BROKEN_LINK_ERRNOS:
            raise
        return ImageFile(path, 0, MISSING if os.path.islink(file) else ABSENT)
    if not S_ISREG(stat.st_mode):
        return ImageFile(path, 0, NOT_A_FILE)
    return ImageFile(path, stat.st_size, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}")


def _get_extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower() or "no extension"


def _escape_path(path: str) -> str:
    r"""Replace each byte that is not valid UTF-8 with `\xNN`, so that tables and JSON can hold the path."""
    return os.fsencode(path).decode(errors="backslashreplace")
