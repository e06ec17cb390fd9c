"""One interface to local paths and fsspec URLs."""

import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem, url_to_fs
from fsspec.implementations.local import LocalFileSystem

from ovda.errors import InputError, TransientError
from ovda.io.credentials import reject_credentials
from ovda.io.hashing import generate_unique_name
from ovda.io.limits import MB
from ovda.io.remote import RemoteFileSystem

# The `info` fields in which fsspec backends report a file's version or modification time.
VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "created", "modify", "last_modified", "CRC")
BUCKET_URL = re.compile(r"(?:^|::)(?:s3a?|gc?s|abfss?|az|oss)://")
ACL_ATTRIBUTE = "system.posix_acl_access"


def is_url(location: str) -> bool:
    return "://" in location


def resolve_location(location: str, base_directory: str = "") -> str:
    """Return `location` as an absolute path or URL, relative to `base_directory`."""
    if "\0" in location:
        raise InputError(f"{location!r} is not a valid path: it contains a null character.")
    if is_url(location):
        reject_credentials(location)
        return location
    location = os.path.expanduser(location)
    if is_url(base_directory) and not os.path.isabs(location):
        return base_directory if location == "." else f"{base_directory.rstrip('/')}/{location}"
    return os.path.abspath(os.path.join(base_directory, location))


def open_location(location: str) -> tuple[AbstractFileSystem, str]:
    """Return the file system of an absolute `location`, and the path within it."""
    if not is_url(location):
        return LocalFileSystem(), location.replace(os.sep, "/")
    try:
        fs, path = url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {location}: {error}") from error
    fs.invalidate_cache()  # fsspec caches file systems and their listings per process
    return (fs if isinstance(fs, LocalFileSystem) else RemoteFileSystem(fs, location)), path


def is_bucket_url(location: str) -> bool:
    """Object stores have no directories, and their `makedirs` creates a missing bucket."""
    return bool(BUCKET_URL.search(location))


def check_bucket(location: str) -> None:
    """Raise `InputError` if `location` is in a bucket that does not exist."""
    if not is_bucket_url(location):
        return
    fs, path = open_location(location)
    if not (bucket := path.partition("/")[0]):
        raise InputError(f"{location} names no bucket. Check the URL.")
    try:
        # Credentials limited to a prefix cannot query the bucket, and callers retry transient errors.
        with suppress(TransientError):
            fs.info(bucket)
    except FileNotFoundError as error:
        raise InputError(
            f"The bucket {bucket!r} of {location} does not exist. Check the URL, or create the bucket first."
        ) from error


def get_file_fingerprint(info: Mapping[str, Any]) -> str:
    """Return a string that changes with the file, or "" if `info` has no version field."""
    versions = [str(info[field]) for field in VERSION_FIELDS if info.get(field) is not None]
    return " ".join([str(info["size"]), *versions]) if versions else ""


def read_user_file(location: str, file_kind: str, max_bytes: int | None = None) -> bytes:
    fs, path = open_location(location)
    try:
        if max_bytes and (fs.size(path) or 0) > max_bytes:
            raise InputError(
                f"The {file_kind} {location} is larger than {max_bytes // MB:,} MB, which is the limit."
            )
        return fs.cat_file(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        reason = error.strerror or "No such file"
        raise InputError(f"Cannot read the {file_kind} {location}: {reason}. Check the path.") from error


def replace_file(location: str, data: bytes, attributes: Mapping[str, bytes] | None = None) -> None:
    """Write a file atomically. A local file keeps its permissions, and gets the extended `attributes`."""
    fs, path = open_location(location)
    if not isinstance(fs, LocalFileSystem):
        fs.pipe_file(path, data)
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f"{generate_unique_name()}.draft")
    try:
        temporary_path.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
        temporary_path.write_bytes(data)
        for name, value in (attributes or {}).items():
            with suppress(AttributeError, OSError):  # unsupported by this platform or file system
                os.setxattr(temporary_path, name, value)
        _copy_permissions(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(source_path: Path, target_path: Path) -> None:
    """Copy the group, owner, ACL and mode, as far as this user and this file system allow."""
    try:
        source_stat = source_path.stat()
    except FileNotFoundError:
        return
    for owner, group in ((-1, source_stat.st_gid), (source_stat.st_uid, -1)):
        with suppress(AttributeError, OSError):
            os.chown(target_path, owner, group)
    with suppress(AttributeError, OSError):
        os.setxattr(target_path, ACL_ATTRIBUTE, os.getxattr(source_path, ACL_ATTRIBUTE))
    with suppress(OSError):
        target_path.chmod(stat.S_IMODE(source_stat.st_mode))
