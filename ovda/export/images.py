"""Writes the labelled images of an export, and names their directories."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from ovda.datasets.source import Source
from ovda.errors import InputError, format_truncated_list
from ovda.export.managed_directory import ImageEntry, ManagedDirectory, SyncResult
from ovda.io.terminal import log_warning

JOURNAL_NAME = ".ovda-images.jsonl"
MAX_NAME_BYTES = 200
# Matches what some file system rejects, hidden names, and path traversal.
UNSAFE_NAME_PATTERN = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.I
)


def make_directory_names(class_names: Iterable[str], reserved_names: Iterable[str] = ()) -> dict[str, str]:
    """Return a safe directory name for each class, unique ignoring case. Safe names take precedence."""
    names: dict[str, str] = {}
    used_names = set(reserved_names)
    for class_name in sorted(class_names, key=lambda name: bool(UNSAFE_NAME_PATTERN.search(name))):
        name = UNSAFE_NAME_PATTERN.sub("_", class_name.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))
        while name.casefold() in used_names:
            name += "_"
        names[class_name] = name
        used_names.add(name.casefold())
    return names


def sync_images(directory: ManagedDirectory, entries: Sequence[ImageEntry], use_links: bool) -> SyncResult:
    """Write the images of `entries` to `directory`, and report those that the source no longer has."""
    result = directory.sync_images(entries, use_links)
    missing_entries = [entry for entry, target in zip(entries, result.targets, strict=True) if not target]
    if len(missing_entries) == len(entries):
        raise InputError(
            f"The images are no longer in {entries[0].source.location}. "
            "Run `ovda adapt` on their new location."
        )
    if missing_entries:
        paths = format_truncated_list(entry.source_path for entry in missing_entries)
        log_warning(f"Not copied (modified or removed after the run): {paths}.")
    return result


def check_outside_source(output_path: str | Path, source_location: str) -> None:
    if Path(os.path.realpath(output_path)).is_relative_to(os.path.realpath(source_location)):
        raise InputError(
            f"{output_path} is inside the source {source_location}, so the next run would index the "
            "exported images as new ones. Give another directory."
        )


def copy_images_by_class(
    source: Source, labels: pl.DataFrame, class_names: list[str], output_directory: Path
) -> None:
    """Copy each image to `output_directory/CLASS/PATH`. Keeping the relative path prevents collisions."""
    directory_names = make_directory_names(class_names)
    entries = [
        ImageEntry(source, path, digest, f"{directory_names[label]}/{path}")
        for path, label, digest in labels.select("path", "label", "digest").iter_rows()
    ]
    sync_images(ManagedDirectory(output_directory, JOURNAL_NAME), entries, use_links=False)
    (output_directory / JOURNAL_NAME).unlink()  # a classifier's export is never updated
