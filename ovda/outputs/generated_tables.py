"""Decides from its content whether a table without a checksum tag is unedited ovda output."""

import re
from collections.abc import Iterable
from io import BytesIO

import polars as pl
import polars.selectors as cs

CONFIDENCE_COLUMNS = cs.contains("confidence") & ~cs.starts_with("vote_", "probability_")
PREDICTION_HEADER = re.compile(
    r"path,label,confidence"
    r"(,((zero_shot_|other_)?(label|confidence)(_\d+)?|known|digest|fits_no_class|suggested_class"
    r"|review|truth|vote_[^,]+|probability_.+))*"
)
MIN_COMPUTED_CONFIDENCE_LENGTH = len("0.12345")


def is_generated_csv(data: bytes, reference_csvs: Iterable[bytes]) -> bool:
    """`reference_csvs` are tables that the command writes now or could have written for earlier runs."""
    table = _parse_csv(data)
    if table is None or table.write_csv().encode() != data:
        return False
    # Users edit prompts and per-image tables. Apart from predictions, those need an exact match.
    is_statistics = not {"path", "prompt"} & set(table.columns)
    has_known_header, has_edited_label = _is_prediction_table(table), False
    for reference_csv in reference_csvs:
        if reference_csv == data:
            return True
        if (reference := _parse_csv(reference_csv)) is not None:
            has_known_header |= is_statistics and reference.columns == table.columns
            has_edited_label |= _has_edited_label(table, reference)
    return has_known_header and not has_edited_label


def read_generated_parquet(data: bytes) -> pl.DataFrame | None:
    """Return the table, or None if its writer or its column types are not those that ovda uses."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        if not (pq.read_metadata(BytesIO(data)).created_by or "").startswith("Polars"):
            return None
        table = pl.read_parquet(BytesIO(data))
    except pa.ArrowException, pl.exceptions.PolarsError, OSError:
        return None
    foreign_columns = cs.binary() | cs.struct() | (CONFIDENCE_COLUMNS & ~cs.by_dtype(pl.Float32))
    return None if table.select(foreign_columns).width else table


def _parse_csv(data: bytes) -> pl.DataFrame | None:
    try:
        return pl.read_csv(data, infer_schema=False).with_columns(CONFIDENCE_COLUMNS.cast(pl.Float32))
    except pl.exceptions.PolarsError:
        return None


def _is_prediction_table(table: pl.DataFrame) -> bool:
    if not PREDICTION_HEADER.fullmatch(",".join(table.columns)):
        return False
    if table["label"].has_nulls() or table["confidence"].has_nulls():
        return False
    # A user's table may have these three columns too, but with round confidence values.
    lengths = table["confidence"].cast(pl.String).str.len_chars()
    return "known" in table.columns or (
        "digest" in table.columns if table.is_empty() else (lengths >= MIN_COMPUTED_CONFIDENCE_LENGTH).any()
    )


def _has_edited_label(table: pl.DataFrame, reference: pl.DataFrame) -> bool:
    """Return whether one classifier produced both tables, and yet an image's labels differ."""
    shared_columns = set(table.columns) & set(reference.columns)
    if not {"path", "label", "confidence"} <= shared_columns:
        return False
    pairs = table.join(reference, on=sorted({"path", "digest"} & shared_columns))
    has_same_confidence = pl.col("confidence") == pl.col("confidence_right")
    unsaturated = pairs.filter(pl.col("confidence") < 1)
    if len(unsaturated.filter(has_same_confidence)) < len(unsaturated) / 2:
        return False
    # Corrections, or a new image under the same path, change a label and its confidence together.
    is_comparable = has_same_confidence
    if {"known", "digest"} <= shared_columns:
        is_comparable |= (pl.col("known") == "false") & (pl.col("known_right") == "false")
    return not pairs.filter(is_comparable, pl.col("label") != pl.col("label_right")).is_empty()
