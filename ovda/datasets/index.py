"""The index: each image's path, content digest and split."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Literal

import polars as pl

from ovda.datasets.layout import TEST, TRAIN, FilesBySplit
from ovda.datasets.source import ImageFile, Source, SourceFileChangedError
from ovda.errors import InputError
from ovda.io.hashing import compute_cache_key, hash_bytes
from ovda.io.parallel import map_ordered
from ovda.io.terminal import create_progress_bar
from ovda.store.records import FileRef, Record
from ovda.store.store import Store

AUXILIARY_SAMPLE_SIZE = 1000
"""Images that an auxiliary teacher encodes. The lowest digests are a uniform sample that changes little
as the data set grows."""

Role = Literal["adapted", "sampled", "labelled", "all"]
_IS_ADAPTED = pl.col("split") != TEST
ROLE_FILTERS: dict[Role, pl.Expr] = {
    "adapted": _IS_ADAPTED,
    "sampled": pl.when(_IS_ADAPTED).then("digest").rank("dense") <= AUXILIARY_SAMPLE_SIZE,
    "labelled": pl.col("split") != TRAIN,
    "all": pl.lit(True),
}


def select_images(index: pl.DataFrame, role: Role) -> pl.DataFrame:
    """Return the `path` and `digest` of the images that have `role`."""
    return index.filter(ROLE_FILTERS[role]).select("path", "digest").drop_nulls()


def build_index_table(
    files_by_split: FilesBySplit, digests: dict[str, str], read_errors: Mapping[str, str]
) -> pl.DataFrame:
    """Return one row per file. An unread file has a null `digest` and a reason in `skipped`."""
    rows = [
        (
            file.path,
            digests.get(file.path),
            split,
            None
            if file.path in digests
            else file.skip_reason or read_errors.get(file.path, "the file is gone"),
        )
        for split, files in files_by_split.items()
        for file in files
    ]
    return pl.DataFrame(
        rows, schema=dict.fromkeys(["path", "digest", "split", "skipped"], pl.String), orient="row"
    )


def add_skip_reasons(index: pl.DataFrame, reasons: Mapping[str, str]) -> pl.DataFrame:
    """Return `index` with `reasons`, keyed by digest, filled into its `skipped` column."""
    reason = pl.col("digest").replace_strict(reasons, default=None, return_dtype=pl.String)
    return index.with_columns(skipped=pl.coalesce("skipped", reason))


def check_skip_ratio(index: pl.DataFrame) -> None:
    """Raise `InputError` if over half of a split is skipped.

    It counts files, not digests, because all empty files share one digest.
    """
    for _, split_rows in index.group_by("split", maintain_order=True):
        if len(skipped := split_rows.drop_nulls("skipped")) > len(split_rows) / 2:
            raise InputError(
                f"{len(skipped):,} of {len(split_rows):,} images cannot be read. Check the files; "
                f"one is {skipped['path'][0]}: {skipped['skipped'][0]}."
            )


class DigestCacheRecord(Record):
    file: FileRef


def compute_digests(
    store: Store, source: Source, files: Sequence[ImageFile], ignore_cache: bool
) -> dict[str, str]:
    """Return digests by path. Only files with a new fingerprint are read, unless `ignore_cache`."""
    directory = f"sources/{compute_cache_key(source.location)}"
    cached: dict[str, tuple[str, str]] = {}
    record = store.read_record(f"{directory}/record.json", DigestCacheRecord)
    if record and not ignore_cache and store.is_intact(record.file):
        cached = {
            path: (fingerprint, digest) for path, fingerprint, digest in store.read_table(record.file).rows()
        }
    uncached_files = [
        file for file in files if not file.stamp or cached.get(file.path, [""])[0] != file.stamp
    ]
    if uncached_files:
        for file, digest in zip(uncached_files, _hash_files(source, uncached_files), strict=True):
            cached.pop(file.path, None)
            if digest:
                cached[file.path] = (file.stamp, digest)
        rows = [(path, *values) for path, values in cached.items()]
        table = pl.DataFrame(rows, schema=["path", "stamp", "digest"], orient="row")
        store.write_record(
            f"{directory}/record.json", DigestCacheRecord(file=store.put_table(directory, "digests", table))
        )
    return {file.path: cached[file.path][1] for file in files if file.path in cached}


def _hash_files(source: Source, files: Sequence[ImageFile]) -> list[str | None]:
    def hash_file(file: ImageFile) -> str | None:
        try:
            return None if file.skip_reason else hash_bytes(source.read(file.path))
        except SourceFileChangedError:
            return None

    # Hashing a local file costs less than dispatching it to a thread, so local files are batched.
    worker_count, batch_size = source.reader_count, 64 if source.is_local else 1
    digests: list[str | None] = []
    with create_progress_bar("index", len(files), "files") as progress_bar:
        for batch in map_ordered(
            lambda file_batch: list(map(hash_file, file_batch)), batched(files, batch_size), worker_count
        ):
            digests += batch
            progress_bar.update(len(batch))
    return digests
