"""Reads the rows of a label file, in ovda's format, Label Studio's or Hugging Face's."""

import json
import os
import posixpath
from collections.abc import Iterator
from typing import Any

from ovda.datasets.file_types import is_image_name
from ovda.datasets.label_studio import flatten_task, parse_image_url
from ovda.errors import InputError
from ovda.io.tables import Row, read_rows
from ovda.io.text_files import read_user_text

PATH_COLUMNS = ("path", "file_name", "file name", "filename", "image")
LABEL_COLUMNS = ("label", "choice")  # `choice` is the name in Label Studio's template for classification


def read_label_rows(location: str, file_kind: str, source: str) -> Iterator[tuple[int, Row]]:
    """Yield each row with its number. It has `path` and `label`, whatever the file calls those."""
    if location.lower().endswith((".json", ".jsonl")):
        rows = _read_json_rows(location, file_kind)
    else:
        rows = read_rows(location, file_kind, (PATH_COLUMNS, LABEL_COLUMNS), _has_image_path)
    directory, file_name = posixpath.split(location.replace(os.sep, "/"))
    root = posixpath.join(source.replace(os.sep, "/"), "")
    for row_number, row in rows:
        path = _get_path(row)
        if "path" not in row and file_name.lower().startswith("metadata."):
            # `file_name` is relative to the metadata file, unless that is a copy outside the source.
            joined_path = posixpath.join(directory, path.strip().replace("\\", "/").removeprefix("./"))
            path = joined_path if joined_path.startswith(root) else path
        label = next((row[column] for column in LABEL_COLUMNS if column in row), "")
        yield row_number, row | {"path": path, "label": label}


def _get_path(row: Row) -> str:
    column = next((column for column in PATH_COLUMNS if column in row), "path")
    return parse_image_url(row[column]) if column == "image" else row.get(column, "")


def _has_image_path(row: Row) -> bool:
    return is_image_name(_get_path(row).strip('"'))


def _read_json_rows(location: str, file_kind: str) -> Iterator[tuple[int, Row]]:
    """A row is an object of the list, numbered from 1."""
    has_label_key = False
    records = _read_json_records(location, file_kind)
    for row_number, record in enumerate(records, 1):
        try:
            fields = flatten_task(record) if "data" in record else record
        except InputError as error:
            raise InputError(f"{location}, row {row_number}: {error}") from error
        row = {key.lower(): "" if value is None else str(value) for key, value in fields.items()}
        if not any(column in row for column in PATH_COLUMNS):
            raise InputError(f"{location}, row {row_number}: there is no key path, file_name or image.")
        has_label_key |= any(column in row for column in LABEL_COLUMNS)
        yield row_number, row
    if records and not has_label_key:
        raise InputError(
            f"No row of {location} has the key {' or '.join(LABEL_COLUMNS)}. "
            "From Label Studio, export the format JSON."
        )


def _read_json_records(location: str, file_kind: str) -> list[dict[str, Any]]:
    text = read_user_text(location, file_kind)
    try:
        if location.lower().endswith(".jsonl"):
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
        else:
            records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The {file_kind} {location} is not valid JSON: {error}. Export it again."
        ) from error
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError(f"The {file_kind} {location} must be a list of objects, as Label Studio exports.")
    return records
