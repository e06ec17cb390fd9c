"""Extracts the images of a zip or tar source into the user's cache directory, once per version."""

import json
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

from platformdirs import user_cache_path
from pyarrow import ArrowInvalid

from ovda.datasets.omissions import Reason
from ovda.errors import InputError, OvdaError
from ovda.io.filesystems import get_file_fingerprint, open_location
from ovda.io.hashing import compute_cache_key
from ovda.io.limits import MAX_IMAGE_BYTES, MB
from ovda.io.remote import is_http_url
from ovda.io.terminal import create_progress_bar
from ovda.io.text_files import decode_text

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    RuntimeError,
    ArrowInvalid,
    UnicodeDecodeError,
)
MAX_COMPRESSION_RATIO, MIN_FREE_BYTES = 1000, 1000 * MB
CACHE_FORMAT = 2
FILES_DIRECTORY, OMITTED_FILE = "files", "omitted.json"
ZIP_UTF8_FLAG = 0x800


class Member(NamedTuple):
    name: str
    size: int
    content: IO[bytes] | str | None
    """For a hard link, the name of an earlier member. None for a symbolic link or a special file."""


class Extraction(NamedTuple):
    directory: Path
    omitted: list[tuple[str, Reason | None]]
    """The path of each member that was not extracted, and the reason unless the name filter rejected it."""


def strip_archive_suffix(name: str) -> str:
    return next((name[: -len(suffix)] for suffix in ARCHIVE_SUFFIXES if name.lower().endswith(suffix)), name)


def is_archive(location: str) -> bool:
    fs, path = open_location(location)
    # Over HTTP, `isfile` would start a download.
    return strip_archive_suffix(location) != location and (is_http_url(location) or fs.isfile(path))


def extract_archive(location: str, name_filter: Callable[[str], bool]) -> Extraction:
    """Extract the members that `name_filter` accepts. A lone top-level directory becomes the root."""
    iter_members = _iter_zip_members if location.lower().endswith(".zip") else iter_tar_members
    directory, omitted = extract_cached(location, iter_members, name_filter, "archives")
    children = list(directory.iterdir())
    if len(children) != 1 or not children[0].is_dir():
        return Extraction(directory, omitted)
    prefix = f"{children[0].name}/"
    return Extraction(children[0], [(path.removeprefix(prefix), reason) for path, reason in omitted])


def extract_cached(
    location: str,
    iter_members: Callable[[IO[bytes]], Iterator[Member]],
    name_filter: Callable[[str], bool],
    cache_prefix: str,
) -> Extraction:
    """Return the cached extraction of `location`. On a cache miss, replace any older version."""
    versions_directory = user_cache_path("ovda") / cache_prefix / compute_cache_key(location)
    directory = versions_directory / compute_cache_key(CACHE_FORMAT, _get_fingerprint(location))
    if not directory.is_dir():
        versions_directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        with TemporaryDirectory(dir=versions_directory, prefix=".") as temporary_directory:
            output = Path(temporary_directory, "output")
            (output / FILES_DIRECTORY).mkdir(parents=True)
            fs, path = open_location(location)
            if is_http_url(location):  # seeking needs range requests, which not every server supports
                fs.get_file(path, download := os.path.join(temporary_directory, "download"))
                fs, path = open_location(download)
            with fs.open(path) as stream:
                try:
                    omitted = _extract_members(
                        iter_members(stream), name_filter, output / FILES_DIRECTORY, fs.size(path)
                    )
                except (*ARCHIVE_ERRORS, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
                    raise InputError(
                        f"Cannot extract {location}: {error}. Copy it again, or extract it manually."
                    ) from error
            (output / OMITTED_FILE).write_text(json.dumps(omitted))
            try:
                output.rename(directory)
            except OSError:
                if not directory.is_dir():  # else a concurrent run extracted it first
                    raise
        for stale_directory in set(versions_directory.glob("[!.]*")) - {directory}:
            shutil.rmtree(stale_directory, ignore_errors=True)
    return Extraction(directory / FILES_DIRECTORY, json.loads((directory / OMITTED_FILE).read_bytes()))


def _get_fingerprint(location: str) -> str:
    fs, path = open_location(location)
    try:
        info = fs.info(path)
    except FileNotFoundError as error:
        raise InputError(f"{location} does not exist. Check the path or URL.") from error
    if not (fingerprint := get_file_fingerprint({"last_modified": info.get("Last-Modified")} | info)):
        raise InputError(
            f"The server gives neither an ETag nor a modification time for {location}, so every stage would "
            "download it again. Download it, and give its local path."
        )
    return fingerprint


def _extract_members(
    members: Iterator[Member], name_filter: Callable[[str], bool], directory: Path, archive_size: int
) -> list[tuple[str, Reason | None]]:
    """Return the omitted members. It creates no symbolic link, so no path escapes `directory`."""
    omitted: list[tuple[str, Reason | None]] = []
    size_budget = MAX_COMPRESSION_RATIO * archive_size + 100 * MB
    free_bytes = shutil.disk_usage(directory).free - MIN_FREE_BYTES
    with create_progress_bar("unpack", 0, "images") as progress_bar:
        for member in members:
            size_budget -= member.size
            if size_budget < 0:
                raise InputError(
                    f"The archive expands more than {MAX_COMPRESSION_RATIO:,}-fold. "
                    "If that is expected, extract it and give the directory."
                )
            if not name_filter(path := _normalize_member_path(member.name)):
                omitted.append((path, None))
                continue
            if member.content is None:
                omitted.append((path, "special_file"))
                continue
            if (free_bytes := free_bytes - member.size) < 0:
                raise OvdaError(
                    f"Not enough disk space in {directory.parent} to extract the archive. Free some space."
                )
            (file := directory / path).parent.mkdir(parents=True, exist_ok=True)
            if file.exists():
                omitted.append((path, "duplicate_member"))
            if isinstance(member.content, str):
                if (
                    link_target := directory / _normalize_member_path(member.content)
                ).is_file() and not file.exists():
                    os.link(link_target, file)
                elif not file.exists():
                    omitted.append((path, "special_file"))
            else:
                file.unlink(missing_ok=True)
                with file.open("wb") as target:
                    if member.size > MAX_IMAGE_BYTES:
                        target.truncate(member.size)  # sparse: the index skips it by size
                    else:
                        shutil.copyfileobj(member.content, target)
            progress_bar.update()
    return omitted


def _normalize_member_path(name: str) -> str:
    parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
    if ".." in parts or (os.name == "nt" and ":" in name):
        raise InputError(
            f"Cannot extract the archive: member {name!r} resolves outside the output directory. "
            "If you trust the archive, extract it manually."
        )
    return "/".join(parts)


def _iter_zip_members(stream: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            if not info.is_dir():
                with archive.open(info) as content:
                    yield Member(_decode_zip_name(info), info.file_size, content)


def _decode_zip_name(info: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag or a Unicode path field, macOS writes UTF-8 and Windows an OEM code page."""
    if info.flag_bits & ZIP_UTF8_FLAG or info.filename != info.orig_filename.replace(os.sep, "/"):
        return info.filename
    return decode_text(info.filename.encode("cp437"), "cp437") or info.filename


def iter_tar_members(stream: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=stream) as archive:
        for info in archive:
            if info.islnk():
                yield Member(info.name, 0, info.linkname)
            elif info.isfile() and (content := archive.extractfile(info)):
                yield Member(info.name, info.size, content)
            elif not info.isdir():
                yield Member(info.name, 0, None)
