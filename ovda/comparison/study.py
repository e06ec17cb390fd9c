"""The definition of a comparison, from a table file or from the command's options."""

from contextlib import suppress
from pathlib import PurePath
from typing import Any

from pydantic import PositiveInt

from ovda.config import BaseConfig, parse_config
from ovda.datasets.manifest import (
    SHIPPED_MANIFEST_DIRECTORY,
    Manifest,
    find_manifest_file,
    read_manifest,
    read_yaml_mapping,
)
from ovda.errors import InputError, format_suggestion
from ovda.io.filesystems import resolve_location

SHIPPED_TABLE_DIRECTORY = SHIPPED_MANIFEST_DIRECTORY / "tables"


class Row(BaseConfig):
    name: str = ""
    method: str | None = None
    model: str | None = None
    teachers: list[str] | None = None
    templates: list[str] | None = None
    settings: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    sweep: dict[str, list[str]] = {}  # noqa: RUF012
    """Expands to one row for each combination of these settings' values."""
    paper: dict[str, float] = {}  # noqa: RUF012
    """Published percentages, by data set, by group, or as `mean`."""
    paper_pseudo_labels: dict[str, float] = {}  # noqa: RUF012
    """The same, for the accuracy of the selected pseudo-labels."""


class Study(BaseConfig):
    title: str = ""
    sources: list[str]
    rows: list[Row]
    model: str | None = None
    templates: list[str] | None = None
    settings: dict[str, Any] = {}  # noqa: RUF012
    seeds: PositiveInt = 1
    per_class: bool = False
    pseudo_labels: bool = False
    """Whether to show the accuracy and the reliability of the pseudo-labels too."""
    reasons: dict[str, str] = {}  # noqa: RUF012
    """Why it departs from the methods' defaults, by setting, `templates` or `teachers`."""
    departures: list[str] = []  # noqa: RUF012
    """Differences from the paper's protocol."""


def list_shipped_tables() -> list[str]:
    return sorted(file.stem for file in SHIPPED_TABLE_DIRECTORY.glob("*.yaml"))


def read_study(name_or_path: str) -> Study:
    if name_or_path in list_shipped_tables():
        location = str(SHIPPED_TABLE_DIRECTORY / f"{name_or_path}.yaml")
    elif name_or_path.lower().endswith((".yaml", ".yml")):
        location = resolve_location(name_or_path)
    else:
        raise InputError(
            f"Unknown table {name_or_path!r}. {format_suggestion(name_or_path, list_shipped_tables())}"
        )
    fields, error_context = read_yaml_mapping(location), f" in {location}"
    for row in fields["rows"] if isinstance(fields.get("rows"), list) else []:
        if isinstance(row, dict):
            parse_config(Row, row, "rows.", error_context)
    return parse_config(Study, fields, where=error_context)


def load_manifest_or_default(source: str, root: str | None) -> Manifest:
    """Return the manifest of `source`, or a default one if it has none or that is invalid."""
    with suppress(InputError):
        if file := find_manifest_file(source, root):
            return read_manifest(file)
    return Manifest(data=source, name=PurePath(source).name or source)
