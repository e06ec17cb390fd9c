"""Writes a comparison's directory, replacing only the unedited files of another comparison."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from ovda.comparison.markdown import LEGEND, PLOT_FILE
from ovda.errors import InputError
from ovda.io.filesystems import check_bucket, open_location
from ovda.outputs.files import check_output, write_output
from ovda.outputs.generated_tables import read_generated_parquet
from ovda.outputs.tables import encode_parquet

# By table name. They identify a generated table that has no checksum tag.
LEADING_COLUMNS = {
    "cells": ["row", "dataset", "group", "method", "model", "metric", "run", "error"],
    "summary": ["row", "column", "mean", "spread", "seeds", "paper", "failed"],
    "per-class": ["row", "dataset", "seed", "by"],
    "curves": ["row", "dataset", "seed", "epoch"],
    "pseudo-labels": ["row", "dataset", "seed", "label", "selected"],
    "reliability": ["row", "dataset", "seed", "bin"],
    "words": ["row", "dataset", "seed", "prompt"],
}
PAGE_FILE = "results.md"


def check_output_directory(location: str) -> None:
    check_bucket(location)
    fs, path = open_location(location)
    if fs.isfile(path):
        raise InputError(f"--out {location} is a file, which would be replaced. Give a directory.")
    for file_name in [PAGE_FILE, PLOT_FILE, *(f"{name}.parquet" for name in LEADING_COLUMNS)]:
        try:
            check_output(
                f"{location}/{file_name}", "comparison file", partial(_is_generated, location, file_name)
            )
        except InputError as error:
            raise InputError(
                f"--out {location} holds {file_name}, which is not unedited output of `ovda compare` and "
                "would be replaced. Give another directory, or delete the file first."
            ) from error


def _is_generated(location: str, file_name: str, data: bytes) -> bool:
    if file_name == PAGE_FILE:
        return data.startswith(b"# ") and f"\n\n{LEGEND}\n\n".encode() in data
    if file_name == PLOT_FILE:  # a user's plot may also come from Matplotlib
        fs, path = open_location(f"{location}/cells.parquet")
        return b"Matplotlib" in data and fs.isfile(path)
    table, columns = read_generated_parquet(data), LEADING_COLUMNS[file_name.removesuffix(".parquet")]
    return table is not None and table.columns[: len(columns)] == columns


def write_directory(location: str, tables: Mapping[str, pl.DataFrame], page: str, plot: bytes) -> None:
    contents = {f"{name}.parquet": encode_parquet(tables[name]) for name in LEADING_COLUMNS if name in tables}
    contents |= {PAGE_FILE: page.encode(), PLOT_FILE: plot}
    check_output_directory(location)  # before any write, so that an error cannot mix two comparisons
    fs, path = open_location(location)
    for name in LEADING_COLUMNS.keys() - tables.keys():
        if fs.exists(stale_path := f"{path}/{name}.parquet"):
            fs.rm_file(stale_path)
    for file_name, data in contents.items():
        write_output(
            f"{location}/{file_name}", data, "comparison file", partial(_is_generated, location, file_name)
        )
