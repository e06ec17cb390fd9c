"""Matches the directories in a manifest's `exclude` and `splits` against those of the source."""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from ovda.datasets.source import ImageFile, Source
from ovda.errors import InputError, format_suggestion


def match_prefixes(pattern: str, source: Source, files: Sequence[ImageFile]) -> tuple[str, ...]:
    """Return the path prefixes that `pattern` selects: a directory, or the start of a path and `*`.

    An exact match wins. Otherwise `./`, backslashes, letter case and Unicode normalization are ignored.
    """
    root = source.directory.rstrip("/") + "/"
    if pattern.endswith("*"):
        prefix = pattern.removesuffix("*").removeprefix(root)
        if any(file.path.startswith(prefix) for file in files):
            return (prefix,)
        key = _normalize_text(prefix).removeprefix("./")
        paths = (file.path for file in files if _normalize_text(file.path).startswith(key))
        # Each path up to the end of the component in which `key` ends.
        component = re.compile(rf"([^/]*/){{{key.count('/')}}}[^/]*/?")
        return tuple({match[0] for path in paths if (match := component.match(path))})
    directory = posixpath.normpath(pattern.replace("\\", "/").removeprefix(root)).strip("/")
    for candidate in (pattern.strip("/"), directory):
        if candidate in source.directories:
            return (f"{candidate}/",)
    key = _normalize_text(directory.strip())
    return tuple(f"{path}/" for path in sorted(source.directories) if _normalize_text(path) == key)


def apply_exclusions(
    source: Source, patterns: Sequence[str], allow_missing: bool
) -> tuple[list[ImageFile], Counter[str]]:
    """List `source`. Return the images that remain, and the count that each of `patterns` removed."""
    files = source.list_images()
    counts: Counter[str] = Counter()
    matches = {pattern: match_prefixes(pattern, source, files) for pattern in patterns}
    for pattern, prefixes in matches.items():
        if not prefixes and not allow_missing:
            hint = (
                format_suggestion(pattern, sorted(source.directories)) if source.directories else "Remove it."
            )
            raise InputError(
                f"`exclude` has {pattern!r}, which is no sub-directory of {source.location}. {hint}"
            )
        remaining = [file for file in files if not file.path.startswith(prefixes)]
        counts[pattern], files = len(files) - len(remaining), remaining
    if not files:
        raise InputError(f"`exclude` matches every image in {source.location}. Remove one of its entries.")
    return files, +counts


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\\", "/").casefold())
