"""Saves in-memory arguments as files in the store, because a run and its flow take only locations."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from ovda.errors import InputError
from ovda.io.filesystems import replace_file
from ovda.io.hashing import hash_table
from ovda.outputs.tables import encode_parquet
from ovda.store.store import Store

type Location = str | os.PathLike[str]
type LabelTable = pl.DataFrame | Mapping[Any, str]


def parse_paths(paths: Iterable[Location]) -> list[str]:
    if hasattr(paths, "columns") or not isinstance(paths, Iterable):
        raise InputError(
            f"source cannot be a {type(paths).__name__}. Give a location, or a list or one column of paths."
        )
    raw_paths: list[Location] = list(paths)
    for index, path in enumerate(raw_paths):
        if not (isinstance(path, str | os.PathLike) and os.fspath(path)):
            raise InputError(f"source[{index}] is {path!r:.80}, not a path or URL. Remove that entry.")
    if not raw_paths:
        raise InputError("source is empty. Give at least one path.")
    return [os.fspath(path) for path in raw_paths]


def save_labels(store: Store, labels: LabelTable, parameter_name: str) -> str:
    if isinstance(labels, Mapping):
        columns = {"path": list(map(os.fspath, labels)), "label": list(labels.values())}
        labels = pl.DataFrame(columns, dict.fromkeys(columns, pl.String), strict=False)
    if not (isinstance(labels, pl.DataFrame) and {"path", "label"} <= set(labels.columns)):
        raise InputError(
            f"{parameter_name} must be a file, a dict from path to label, or a polars DataFrame with the "
            "columns path and label."
        )
    return save_table(store, labels.select(pl.col("^(path|label|digest)$").cast(pl.String)), parameter_name)


def save_table(store: Store, table: pl.DataFrame, name: str) -> str:
    """Return the file's location. It depends on the content alone, so a repeated call adds no file."""
    location = store.get_url(f"inputs/{name}-{hash_table(table)[:32]}.parquet")
    replace_file(location, encode_parquet(table))
    return location
