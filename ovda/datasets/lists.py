"""Reads the files in which a data set lists its images and labels: text, CSV, Parquet, JSON or MATLAB."""

import json
import posixpath
import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any, NamedTuple

from ovda.datasets.manifest import ImageList, ListFile
from ovda.errors import InputError
from ovda.io.filesystems import is_url, open_location, read_user_file, resolve_location
from ovda.io.limits import MAX_TABLE_BYTES
from ovda.io.tables import SUFFIXES, read_rows
from ovda.io.text_files import read_user_text

TEMPLATE_FIELD = re.compile(r"\{([^{}|]*)(?:\|(\d))?\}")


class Row(NamedTuple):
    row_number: int
    cells: Sequence[str] | dict[str, str] | str
    """Positional cells, cells by column name, or an unsplit line."""

    def format_template(self, template: str, separators: str) -> str:
        """Return `template` with its fields replaced by this row's values.

        `{0}` is a cell or word, `{1:}` a slice of words, `{name}` a column and `{#}` the row number.
        `{0|5}` is zero-padded to five digits.
        """
        return TEMPLATE_FIELD.sub(
            lambda match: self._get_field(match[1], separators).zfill(int(match[2] or 0)), template
        )

    def _get_field(self, name: str, separators: str) -> str:
        if name == "#":
            return str(self.row_number)
        if isinstance(self.cells, dict):
            return self.cells[name.lower()].strip()
        if not isinstance(self.cells, str):
            return self.cells[int(name)]
        words = list(re.finditer(rf"[^\s{re.escape(separators)}]+", self.cells))
        start, colon, stop = name.partition(":")
        selected_words = words[int(start or 0) : int(stop or len(words))] if colon else [words[int(name)]]
        return self.cells[selected_words[0].start() : selected_words[-1].end()]


def read_image_list(image_list: ImageList, directory: str) -> list[tuple[str, str]]:
    """Return the path and label of each row. The label is "" if the list has none."""
    rows = _read_pairs(image_list, directory, image_list.path, image_list.label)
    if not rows or not (name_list := image_list.names):
        return rows
    names_by_id = dict(_read_pairs(name_list, directory, name_list.id, name_list.name))
    if unknown_label := next((label for _, label in rows if label not in names_by_id), None):
        raise InputError(
            f"{image_list.file} has the label {unknown_label!r}, which {name_list.file} lacks. "
            "Download both again."
        )
    return [(path, names_by_id.get(label, "")) for path, label in rows]


def _read_pairs(
    list_file: ListFile, directory: str, key_template: str, value_template: str
) -> list[tuple[str, str]]:
    if not (location := find_list_file(list_file, directory)):
        if list_file.optional:
            return []
        raise InputError(f"There is no file {' or '.join(list_file.file_names)} in {directory}.")
    try:
        rows = (
            Row(row_number, cells)
            for row_number, cells in enumerate(
                _read_list_rows(location, list_file, key_template + value_template), 1
            )
        )
        return [
            (
                row.format_template(key_template, list_file.separators),
                row.format_template(value_template, list_file.separators),
            )
            for row in rows
        ]
    except (LookupError, ValueError, TypeError, RecursionError, NotImplementedError) as error:
        raise InputError(
            f"{location} does not have the rows that the manifest describes with {key_template!r} and "
            f"{value_template!r} ({error!r:.200}). Check both."
        ) from error


def find_list_file(list_file: ListFile, directory: str) -> str | None:
    """Return the location of the first of `list_file.file_names` that exists, or None."""
    for name in list_file.file_names:
        is_parent_url = name.startswith("../") and is_url(directory)  # object stores do not resolve `..`
        location = (
            resolve_location(name[3:], posixpath.dirname(directory))
            if is_parent_url
            else resolve_location(name, directory)
        )
        fs, path = open_location(location)
        if fs.isfile(path):
            return location
    return None


def _read_list_rows(location: str, list_file: ListFile, templates: str) -> Iterable[Any]:
    suffix = posixpath.splitext(location)[1].lower()
    if suffix in SUFFIXES:
        columns = tuple(
            dict.fromkeys(name.lower() for name, _ in TEMPLATE_FIELD.findall(templates) if name != "#")
        )
        return (row for _, row in read_rows(location, "list", columns))
    if suffix == ".mat":
        return _read_matlab_rows(location, list_file.key)
    text = read_user_text(location, "list")
    if suffix != ".json":
        return [line for line in text.splitlines() if line.strip()]
    content = json.loads(text)[list_file.key] if list_file.key else json.loads(text)
    if isinstance(content, dict):  # one row per (key, value) pair; a list value gives several
        content = [
            (key, item)
            for key, value in content.items()
            for item in (value if isinstance(value, list) else [value])
        ]
    return [row if isinstance(row, str) else list(map(str, row)) for row in content]


def _read_matlab_rows(location: str, key: str) -> Sequence[Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        variables = loadmat(BytesIO(read_user_file(location, "list", MAX_TABLE_BYTES)), squeeze_me=True)
    except MatReadError as error:
        raise ValueError(str(error)) from error
    array = variables[key].reshape(-1)
    if names := array.dtype.names:
        return [{name.lower(): str(row[name]) for name in names} for row in array]
    return list(map(str, array))
