"""Manifests: short YAML files that describe a data set and how to adapt to it."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, Literal

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ovda.config import BaseConfig, Fraction, parse_config
from ovda.datasets.archives import is_archive
from ovda.datasets.class_names import ClassName, create_class_name, format_prompt_name
from ovda.errors import InputError, format_suggestion
from ovda.io.filesystems import is_url, open_location, resolve_location
from ovda.io.limits import MAX_MANIFEST_BYTES
from ovda.io.text_files import read_user_text

SHIPPED_MANIFEST_DIRECTORY = Path(__file__).parent.parent / "data_manifests"
MANIFEST_SUFFIXES = (".yaml", ".yml")
Metric = Literal["accuracy", "mean_per_class_accuracy"]


class ListFile(BaseConfig):
    file: str | list[str]
    """If a list, the first file that exists is used."""
    optional: bool = False
    key: str = ""
    """The JSON key or MATLAB variable that holds the rows."""
    separators: str = ""
    """Characters that separate the words of a line, in addition to whitespace."""

    @property
    def file_names(self) -> list[str]:
        return [self.file] if isinstance(self.file, str) else self.file


class NameList(ListFile):
    id: str = "{#}"
    name: str = "{0:}"


class ImageList(ListFile):
    path: str = "{0:}"
    label: str = ""
    names: NameList | None = None
    """Maps label ids to class names."""


Split = str | ImageList | list[str | ImageList]
"""Sub-directories or image lists."""


class Splits(BaseConfig):
    train: Split
    """The images to adapt on."""
    test: Split
    """The images to label and score."""


class ClassEntry(BaseConfig):
    name: str
    wording: str | None = None
    folder: str | None = None
    descriptions: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other names that mean this class in label files and directories."""


class Schedule(BaseConfig):
    cron: str
    timezone: str = "UTC"
    paused: bool = False


class Manifest(BaseConfig):
    data: str | list[str]
    """The location of the images. If a list, the first location that exists is used."""
    name: str | None = None
    download: str | None = None
    layout: str | None = None
    """The download's expected contents. Shown with `download` if the data is missing."""
    exclude: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """Sub-directories to omit."""
    metric: Metric = "accuracy"
    group: str | None = None
    """The benchmark of which this is one domain."""
    classes: str | list[str | ClassEntry] | None = None
    templates: str | list[str] | None = None
    splits: Splits | None = None
    method: str | None = None
    model: str | None = None
    teachers: list[str] | None = None
    corrections: str | None = None
    truth: str | None = None
    background: str | None = None
    seed: int | None = None
    out: str | None = None
    """A .csv or .parquet file that always holds the labels of the current run."""
    schedule: Schedule | None = None
    predict_schedule: Schedule | None = None
    max_changed: Fraction | None = None
    """The maximum fraction of labels that a run may change and still be promoted to current."""
    settings: dict[str, Any] = {}  # noqa: RUF012

    @property
    def download_hint(self) -> str:
        """The sentences about `layout` and `download` to append to a missing-data error."""
        layout_hint = f" The directory should hold {self.layout}." if self.layout else ""
        return layout_hint + (f" Get it from {self.download}" if self.download else "")


def list_shipped_manifests() -> list[str]:
    return sorted(file.stem for file in SHIPPED_MANIFEST_DIRECTORY.glob("*.yaml"))


def find_manifest_file(source: str, root: str | None) -> str | None:
    """Return the manifest file that `source` names, or None.

    An existing path takes precedence over a shipped manifest of the same name, unless `root` is given.
    """
    if source.lower().endswith(MANIFEST_SUFFIXES):
        return resolve_location(source)
    shipped_names = list_shipped_manifests()
    if source in shipped_names and (root or not Path(source).exists()):
        return str(SHIPPED_MANIFEST_DIRECTORY / f"{source}.yaml")
    if root:
        raise InputError(
            f"--root requires a manifest, and {source!r} is not one. "
            f"{format_suggestion(source, shipped_names)}"
        )
    return None


def is_shipped_manifest(manifest_file: str | None) -> bool:
    return manifest_file is not None and Path(manifest_file).parent == SHIPPED_MANIFEST_DIRECTORY


def get_base_directory(manifest_file: str | None) -> str:
    """A shipped manifest has no data beside it, so its paths start at the working directory."""
    if manifest_file is None or is_shipped_manifest(manifest_file):
        return os.getcwd()
    return posixpath.dirname(manifest_file) if is_url(manifest_file) else os.path.dirname(manifest_file)


def read_yaml_mapping(location: str) -> dict[str, Any]:
    """Return the top-level entries of a YAML file, without those whose value is empty."""
    try:
        # The base loader runs no code, and keeps class names such as `no` and `007` as strings.
        fields = YAML(typ="base", pure=True).load(read_user_text(location, "manifest", MAX_MANIFEST_BYTES))
    except (YAMLError, RecursionError, TypeError, ValueError, AssertionError) as error:
        # Not `str(error)`: it quotes part of the line, which may hold a credential.
        mark = getattr(error, "problem_mark", None)
        reason = (
            f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else " ".join(str(error).split())
        )
        raise InputError(f"The manifest {location} is not valid YAML: {reason}") from error
    if not isinstance(fields, dict):
        raise InputError(f"The manifest {location} must be a mapping, such as `data: photos`.")
    if next(islice(_iter_values(fields), MAX_MANIFEST_BYTES // 2, None), None) is not None:
        raise InputError(f"The aliases in the manifest {location} make it too large. Remove the aliases.")
    return {key: value for key, value in fields.items() if value != ""}


def read_manifest(location: str) -> Manifest:
    fields, where = read_yaml_mapping(location), f" in {location}"
    # Validate nested entries first, so that an error names the nested key.
    for key in ("schedule", "predict_schedule"):
        if isinstance(fields.get(key), str):
            fields[key] = {"cron": fields[key]}
    for split in fields["splits"].values() if isinstance(fields.get("splits"), dict) else []:
        for part in split if isinstance(split, list) else [split]:
            if isinstance(part, dict):
                parse_config(ImageList, part, "splits.", where)
    for key, config_class in (("splits", Splits), ("schedule", Schedule), ("predict_schedule", Schedule)):
        if isinstance(fields.get(key), dict):
            parse_config(config_class, fields[key], f"{key}.", where)
    for entry in fields["classes"] if isinstance(fields.get("classes"), list) else []:
        if isinstance(entry, dict):
            parse_config(ClassEntry, entry, "classes.", where)
    return parse_config(Manifest, {"name": PurePath(location).stem} | fields, where=where)


def _iter_values(fields: dict[str, Any]) -> Iterator[object]:
    pending: list[object] = [fields]
    while pending:
        yield (value := pending.pop()) or ""
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else []


def parse_class_entries(entries: list[str | ClassEntry]) -> list[ClassName]:
    return [
        create_class_name(entry)
        if isinstance(entry, str)
        else create_class_name(entry.name, entry.wording, entry.folder, entry.descriptions, entry.aliases)
        for entry in entries
    ]


def format_class_entries(classes: Sequence[ClassName]) -> list[str | ClassEntry]:
    """The inverse of `parse_class_entries`, without the values that are defaults."""
    entries = (
        ClassEntry(
            name=entry.name,
            wording=None if entry.prompt_name == format_prompt_name(entry.name) else entry.prompt_name,
            folder=None if entry.directory_name == entry.name else entry.directory_name,
            descriptions=tuple(entry.descriptions),
            aliases=tuple(entry.aliases),
        )
        for entry in classes
    )
    return [entry.name if entry == ClassEntry(name=entry.name) else entry for entry in entries]


def resolve_data_location(manifest: Manifest, base_directory: str) -> str:
    """Return the images' directory or archive. `base_directory` is its parent, or itself.

    A data path `X/..` is the parent of `X`, and exists only if `X` does.
    """
    data_paths = [manifest.data] if isinstance(manifest.data, str) else manifest.data
    candidates = [
        (resolve_location(data_path.removesuffix("/.."), base_directory), data_path.endswith("/.."))
        for data_path in data_paths
    ]
    if posixpath.basename(open_location(base_directory)[1].rstrip("/")) in data_paths:
        candidates.append((base_directory, False))
    for candidate, selects_parent in candidates:
        fs, path = open_location(candidate)
        if fs.isdir(path) or is_archive(candidate):
            return (
                candidate.rpartition("/" if is_url(candidate) else os.sep)[0] if selects_parent else candidate
            )
    raise InputError(
        f"The data of {manifest.name} is missing: there is no directory {' or '.join(data_paths)} "
        f"in {base_directory}. Give --root, the directory that contains it.{manifest.download_hint}"
    )
