"""Reads a source that is a list of image paths."""

import os
import posixpath
from collections.abc import Sequence

from ovda.errors import InputError
from ovda.io.filesystems import is_url, open_location, resolve_location
from ovda.io.tables import read_rows
from ovda.io.text_files import read_user_text

LIST_SUFFIXES = (".txt", ".csv", ".parquet")


def is_path_list(location: str) -> bool:
    if not location.lower().endswith(LIST_SUFFIXES):
        return False
    fs, path = open_location(location)
    return fs.isfile(path)


def read_path_list(location: str) -> list[str]:
    """Return the absolute location of each line or `path` cell. Relative paths start beside the file."""
    if location.lower().endswith(".txt"):
        raw_paths = [line.strip() for line in read_user_text(location, "image list").split("\n")]
    else:
        raw_paths = [row["path"] for _, row in read_rows(location, "image list", ("path",))]
    directory = posixpath.dirname(location) if is_url(location) else os.path.dirname(location)
    if not (locations := [resolve_location(raw_path, directory) for raw_path in raw_paths if raw_path]):
        raise InputError(f"The image list {location} is empty. Add one path or URL for each image.")
    return locations


def split_common_directory(locations: Sequence[str]) -> tuple[str, list[str]]:
    """Return the deepest directory that contains all absolute `locations`, and their paths within it."""
    paths = [location.replace(os.sep, "/") for location in locations]
    first_path, last_path = min(paths), max(paths)
    prefix = first_path[: os.path.commonprefix([first_path, last_path]).rfind("/") + 1]  # noqa: RUF071
    # A URL's prefix must include the bucket or host.
    if not prefix or (is_url(first_path) and not prefix.partition("://")[2]):
        raise InputError(
            f"The images {first_path} and {last_path} have no common directory. "
            "List images from one file system or bucket at a time."
        )
    relative_paths = [path.removeprefix(prefix) for path in paths]
    for path in relative_paths:
        if not {"", ".", ".."}.isdisjoint(path.split("/")):
            raise InputError(f"The URL {prefix}{path} has an empty, '.' or '..' component. Normalize it.")
    return prefix.removesuffix("/") if is_url(prefix) else os.path.abspath(prefix), relative_paths
