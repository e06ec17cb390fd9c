"""Exports labelled images, without any weights, in one of `LABEL_FORMATS`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ovda.datasets.path_lists import is_path_list
from ovda.datasets.shards import SHARD_MEMBER_PATH
from ovda.datasets.source import Source, SourceFileChangedError
from ovda.errors import InputError
from ovda.export.formats import load_label_format
from ovda.export.images import check_outside_source, sync_images
from ovda.export.managed_directory import ImageEntry, ManagedDirectory
from ovda.io.filesystems import is_url
from ovda.io.hashing import hash_bytes
from ovda.io.parallel import map_ordered
from ovda.io.terminal import log_warning
from ovda.labeling.doubt import MIN_CONFIDENCE, build_doubt_expression
from ovda.runs.batch_prediction import InputFile, PredictionResult
from ovda.runs.results import Results


@dataclass(frozen=True, kw_only=True)
class LabelExport:
    format_name: str
    output_directory: str
    """An absolute path."""
    use_links: bool = False
    min_confidence: float = MIN_CONFIDENCE
    """Labels below it are doubtful."""

    def __post_init__(self) -> None:
        if is_url(self.output_directory) or os.path.isfile(self.output_directory):
            raise InputError(
                f"--format {self.format_name} writes to a local directory, and {self.output_directory} "
                "is not one."
            )
        if not 0 <= self.min_confidence <= 1:
            raise InputError(
                f"--min-confidence cannot be {self.min_confidence:g}. Give a number from 0 to 1."
            )


def export_run_labels(results: Results, export: LabelExport) -> dict[str, Any]:
    labels, source = results.read_table("predict"), Source(results.run.source)
    class_names = results.read_table("prompts")["label"].unique(maintain_order=True).to_list()
    is_list = is_path_list((results.run.request or {}).get("source", ""))
    files = [(source, path) for path in labels["path"]]
    return export_labels(labels, class_names, files, [] if is_list else [source.location], export)


def export_predictions(result: PredictionResult, export: LabelExport) -> dict[str, Any]:
    def hash_file(file: InputFile) -> str:
        try:
            return hash_bytes(file.source.read(file.path))
        except SourceFileChangedError:
            return "0" * 64  # matches no content, so the export reports the file as removed

    reader_count = max(file.source.reader_count for file in result.files)
    # Display paths may be absolute or contain `..`. Equal names from several sources get a suffix.
    labels = result.table.with_columns(
        path=pl.Series([file.path for file in result.files]),
        digest=pl.Series(map_ordered(hash_file, result.files, reader_count)),
    )
    files = [(file.source, file.path) for file in result.files]
    directories = sorted({file.source.location for file in result.files if not file.is_listed})
    return export_labels(labels, result.class_names, files, directories, export)


def export_labels(
    labels: pl.DataFrame,
    class_names: list[str],
    files: Sequence[tuple[Source, str]],
    source_directories: Sequence[str],
    export: LabelExport,
) -> dict[str, Any]:
    """Write the export, and return its counts.

    `files` has the source and source path of each row. Nothing is written inside `source_directories`.
    """
    label_format, root = load_label_format(export.format_name), Path(export.output_directory)
    labels = labels.with_columns(doubtful=build_doubt_expression(export.min_confidence))
    targets = label_format.list_targets(labels, class_names)
    # A class directory may itself be a source, as `photos` is in `ovda export .`.
    for output_path in [root, *{root / target.partition("/")[0] for target in targets}]:
        for source_directory in source_directories:
            check_outside_source(output_path, source_directory)
    if export.use_links:
        _check_linkable(files)
    directory = ManagedDirectory(root, f".ovda-{export.format_name}.jsonl", label_format.metadata_names)
    entries = [
        ImageEntry(source, path, digest, target)
        for (source, path), digest, target in zip(files, labels["digest"], targets, strict=True)
    ]
    result = sync_images(directory, entries, export.use_links)
    exported = labels.with_columns(target=pl.Series(result.targets, dtype=pl.String)).drop_nulls("target")
    directory.write_metadata(label_format.encode_metadata(exported, class_names))
    if result.retained_count:
        log_warning(
            f"{result.retained_count:,} files of an earlier export show other images, and were left in place."
        )
    return {
        "folder": export.output_directory,
        "format": export.format_name,
        "images": len(exported),
        "doubtful": exported["doubtful"].sum(),
        "written": result.written_count,
        "moved": result.moved_count,
        "retained": result.retained_count,
    }


def _check_linkable(files: Sequence[tuple[Source, str]]) -> None:
    for source, path in files:
        if source.is_archive or not source.is_local or SHARD_MEMBER_PATH.fullmatch(path):
            raise InputError(f"--link needs a local directory of images, not {source.location}. Omit it.")
