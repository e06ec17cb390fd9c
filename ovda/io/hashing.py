"""Digests and content keys."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

KEY_PATTERN = "[0-9a-f]{32}"
UNIQUE_NAME_PATTERN = r"(?P<time>\d{8}T\d{12})-[0-9a-f]{8}"


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_cache_key(*parts: object) -> str:
    """Return a 32-digit hex hash of the JSON values `parts`, independent of mapping order."""
    return hash_bytes(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode())[:32]


def hash_table(table: pl.DataFrame) -> str:
    """Return a digest of the values in `table`, independent of their Parquet encoding."""
    digest = hashlib.sha256()
    for rows in table.iter_slices():  # as text, a whole table takes several times its size
        digest.update(rows.write_ndjson().encode())
    return digest.hexdigest()


def format_timestamp(moment: datetime) -> str:
    """Return the prefix of a unique name that is generated at `moment`, in UTC."""
    return f"{moment:%Y%m%dT%H%M%S%f}"


def generate_unique_name() -> str:
    """Return a name that is unique across processes and sorts by creation time."""
    return f"{format_timestamp(datetime.now(UTC))}-{secrets.token_hex(4)}"
