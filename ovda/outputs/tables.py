"""Writes tables for users, as CSV or Parquet."""

from collections.abc import Iterable
from functools import partial
from io import BytesIO
from itertools import chain

import polars as pl
import polars.selectors as cs

from ovda.errors import InputError
from ovda.io.tables import FORMULA_START, check_table_name
from ovda.outputs.files import check_output, write_output
from ovda.outputs.generated_tables import is_generated_csv, read_generated_parquet
from ovda.store.store import split_store_path


def check_table_output(
    location: str, references: Iterable[pl.DataFrame] = (), has_embeddings: bool = False
) -> None:
    """Raise `InputError` if `write_table` must not write to `location`.

    `references` are tables of earlier runs. They are read only if the existing file has no checksum tag.
    """
    _check_location(location)
    if has_embeddings and _is_csv(location):
        raise InputError(
            f"A CSV file cannot hold --embeddings. End --out in .parquet, instead of {location}."
        )
    check_output(location, "table", partial(_is_generated_table, location, references))


def write_table(table: pl.DataFrame, location: str, references: Iterable[pl.DataFrame] = ()) -> None:
    _check_location(location)
    is_generated = partial(_is_generated_table, location, chain([table], references))
    write_output(
        location, _encode_csv(table) if _is_csv(location) else encode_parquet(table), "table", is_generated
    )


def encode_parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := BytesIO())
    return buffer.getvalue()


def _encode_csv(table: pl.DataFrame) -> bytes:
    escape_formula_cells(table).write_csv(buffer := BytesIO())
    return buffer.getvalue()


def _is_csv(location: str) -> bool:
    return location.lower().endswith(".csv")


def _check_location(location: str) -> None:
    check_table_name(location)
    if split_store_path(location):
        raise InputError(f"--out would overwrite {location}, which is a store's file. Give another --out.")


def _is_generated_table(location: str, references: Iterable[pl.DataFrame], data: bytes) -> bool:
    if not _is_csv(location):
        if (table := read_generated_parquet(data)) is None:
            return False
        data = _encode_csv(table)
    return is_generated_csv(data, map(_encode_csv, references))


def escape_formula_cells(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` without nested columns, and with cells that start like a formula escaped."""
    flat_table = table.select(~cs.nested())
    return flat_table.with_columns(map(_escape_formula_column, flat_table.select(cs.string()).columns))


def _escape_formula_column(column: str) -> pl.Expr:
    """Prefix formula-like cells with `'`, or with `./` in `path`, so that the path stays valid."""
    text = pl.col(column)
    is_formula = text.str.contains(f"^{FORMULA_START}") & text.cast(pl.Float64, strict=False).is_null()
    return (
        pl.when(is_formula)
        .then(pl.lit("./" if column == "path" else "'") + text)
        .otherwise(text)
        .alias(column)
    )
