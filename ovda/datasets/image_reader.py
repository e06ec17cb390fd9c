"""Reads a source's images by digest, so that their paths need not be in a cache key."""

from collections.abc import Callable
from functools import cached_property

import polars as pl

from ovda.datasets.source import Source


class ImageReader:
    def __init__(self, source: Source, read_index: Callable[[], pl.DataFrame]) -> None:
        self.source, self._read_index = source, read_index

    @cached_property
    def index(self) -> pl.DataFrame:
        return self._read_index()

    @cached_property
    def paths_by_digest(self) -> dict[str, list[str]]:
        return dict(self.index.group_by("digest").agg("path").rows())

    def open(self) -> Callable[[str], bytes]:
        """Return a function from digest to verified bytes. It avoids polars, which hangs after a fork."""
        paths_by_digest = self.paths_by_digest
        return lambda digest: self.source.read_verified(digest, paths_by_digest[digest])
