"""Matches the path and digest in a row of a user's table to an image of the source."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from ovda.errors import InputError, format_truncated_list

ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:/|[\w+]+://")


class ImageNotFoundError(InputError):
    """No image matches a row, as after the image was deleted or replaced."""


class ImageFinder:
    def __init__(
        self, source: str, paths: Collection[str], get_digests: Callable[[], Mapping[str, str]]
    ) -> None:
        """`paths` are relative to `source`. `get_digests` is called only if a row has a digest."""
        self.source = source
        self._root = _normalize_path(source).rstrip("/") + "/"
        self._paths, self._get_digests = set(paths), get_digests

    def find(self, path: str, digest: str = "") -> str:
        """Return the matching image's path, or raise `InputError` unless exactly one matches.

        `digest` takes precedence over `path`, because it is unchanged by a move.
        """
        if digest and re.fullmatch("[0-9a-f]{64}", digest):
            return self._find_by_digest(digest, path)
        if len(matches := self._find_matches(path)) > 1:
            raise InputError(
                f"{path!r} could be {format_truncated_list(map(repr, matches))}. Write it as one of those."
            )
        if not matches:
            raise ImageNotFoundError(f"{path!r} is not among the images")
        return matches[0]

    def _find_by_digest(self, digest: str, path: str) -> str:
        duplicates, matches = self._by_digest.get(digest), self._find_matches(path)
        if duplicates:
            return next((match for match in matches if match in duplicates), duplicates[0])
        if matches:
            raise ImageNotFoundError(
                f"{path!r} has changed since it was labelled (clear its digest to keep the label)"
            )
        raise ImageNotFoundError(f"{path!r} is not among the images, under any name")

    def _find_matches(self, raw_path: str) -> list[str]:
        if raw_path in self._paths:
            return [raw_path]
        path = _normalize_path(raw_path)
        if path in self._by_normalized_path or path.startswith(self._root):
            return self._by_normalized_path.get(path.removeprefix(self._root), [])
        if "/" not in path:
            return self._by_file_name.get(path, [])
        suffixes = self._get_path_suffixes(path)
        matches = [match for suffix in suffixes for match in self._by_normalized_path.get(suffix, [])]
        if not matches and "\\" in raw_path:  # Windows ignores letter case
            matches = [
                match
                for suffix in [path, *suffixes]
                for match in self._by_lowercase_path.get(suffix.lower(), [])
            ]
        return matches

    def _get_path_suffixes(self, path: str) -> list[str]:
        """Return the suffixes of `path`, from another root, that may be relative to the source."""
        parts, root_name = path.split("/"), self._root.split("/")[-2].lower()
        start_indexes = [index for index, part in enumerate(parts[:-1], 1) if part.lower() == root_name]
        if not start_indexes and ABSOLUTE_PATH.match(path):
            start_indexes = list(range(1, len(parts)))
        return ["/".join(parts[start:]) for start in start_indexes]

    @cached_property
    def _by_digest(self) -> dict[str, list[str]]:
        return _group_paths((digest, path) for path, digest in self._get_digests().items())

    @cached_property
    def _by_normalized_path(self) -> dict[str, list[str]]:
        return _group_paths((_normalize_path(path), path) for path in self._paths)

    @cached_property
    def _by_lowercase_path(self) -> dict[str, list[str]]:
        return _group_paths((_normalize_path(path).lower(), path) for path in self._paths)

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        return _group_paths((posixpath.basename(_normalize_path(path)), path) for path in self._paths)


def _group_paths(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, path in sorted(pairs):
        groups[key].append(path)
    return dict(groups)


def _normalize_path(path: str) -> str:
    return unicodedata.normalize("NFC", path.strip()).replace("\\", "/").removeprefix("./")
