"""Writes files at user-chosen paths, and replaces only unedited ovda output.

Each file is tagged with a checksum of its content, in an extended attribute or in S3 object metadata.
The tag is absent from copies, from files of earlier releases and on some file systems. In that case
the caller's `is_generated` decides from the content.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from fsspec.implementations.local import LocalFileSystem

from ovda.errors import InputError
from ovda.io.filesystems import check_bucket, open_location, replace_file
from ovda.io.hashing import compute_cache_key, hash_bytes

OutputKind = Literal["table", "report", "deployment file", "comparison file"]
ContentCheck = Callable[[bytes], bool]

TAG_ATTRIBUTE = "user.ovda.checksum"
TAG_METADATA_KEY = "ovda-checksum"


def check_output(location: str, kind: OutputKind, is_generated: ContentCheck) -> None:
    """Raise `InputError` unless `location` is absent, empty, or an unedited output of this `kind`."""
    check_bucket(location)
    fs, path = open_location(location)
    is_local = isinstance(fs, LocalFileSystem)
    if not fs.isfile(path):
        if is_local and os.path.exists(path):
            raise InputError(f"--out {location} is a directory or a special file. Give a file name.")
        return
    data, tag = _read_tagged_file(location)
    if data and not (tag == _compute_tag(kind, data) if tag else is_generated(data)):
        raise InputError(
            f"--out would overwrite {location}, which is not an unedited ovda {kind} and would be lost. "
            "Give another --out, or delete the file first."
        )


def write_output(location: str, data: bytes, kind: OutputKind, is_generated: ContentCheck) -> None:
    """Repeat `check_output`, since the file may have changed during the command, and write `data`."""
    check_output(location, kind, lambda existing: existing == data or is_generated(existing))
    fs, path = open_location(location)
    tag = _compute_tag(kind, data)
    if "s3" in fs.protocol:
        fs.pipe_file(path, data, Metadata={TAG_METADATA_KEY: tag})
    else:
        replace_file(location, data, attributes={TAG_ATTRIBUTE: tag.encode()})


def _compute_tag(kind: OutputKind, data: bytes) -> str:
    return compute_cache_key(kind, hash_bytes(data))


def _read_tagged_file(location: str) -> tuple[bytes, str | None]:
    fs, path = open_location(location)
    if not isinstance(fs, LocalFileSystem):
        return fs.cat_file(path), fs.metadata(path).get(TAG_METADATA_KEY) if "s3" in fs.protocol else None
    tag = None
    with open(path, "rb") as stream:  # one descriptor, in case another process replaces the file
        with suppress(AttributeError, OSError):  # no tag, or no extended attributes on this platform
            tag = os.getxattr(stream.fileno(), TAG_ATTRIBUTE).decode(errors="replace")
        return stream.read(), tag
