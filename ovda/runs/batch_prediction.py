"""Labels image files, directories and archives with a saved classifier."""

import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ovda.datasets.omissions import format_omissions
from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.io.filesystems import is_url, resolve_location
from ovda.io.terminal import create_progress_bar, log_warning
from ovda.outputs.tables import check_table_output, write_table
from ovda.runs.classifier_lookup import find_classifier_file, load_classifier

type BatchCallback = Callable[[pl.DataFrame, int], None]
"""Receives each batch of rows, and its index."""


@dataclass(frozen=True, kw_only=True)
class PredictionRequest:
    classifier: str
    """The location of an export, a classifier file, a `current` pointer or a store."""
    images: Sequence[str]
    run_id: str | None = None
    dataset: str | None = None
    top_k: int = 1
    output_path: str | None = None
    probabilities: bool = False
    embeddings: bool = False

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise InputError(f"--top-k cannot be {self.top_k}. Give 1 or more.")
        if self.embeddings and not self.output_path:
            raise InputError(
                "--embeddings adds a column to the file of --out. Give one that ends in .parquet."
            )


class InputFile(NamedTuple):
    source: Source
    path: str
    """Relative to `source`."""
    display_path: str
    """The value of the column `path`."""
    is_listed: bool
    """Whether it was named itself, as opposed to found in a directory."""


class PredictionResult(NamedTuple):
    table: pl.DataFrame
    image_count: int
    """Includes the unreadable images, which have no row in `table`."""
    files: list[InputFile]
    """For each row of `table`."""
    class_names: list[str]


def predict_images(request: PredictionRequest, on_batch: BatchCallback | None = None) -> PredictionResult:
    output_path = resolve_location(request.output_path) if request.output_path else None
    if output_path:
        check_table_output(output_path, has_embeddings=request.embeddings)
    files = list_input_files(request.images)
    file = find_classifier_file(resolve_location(request.classifier), request.run_id, request.dataset)
    classifier, batches, labelled_files = load_classifier(file), [], []
    tables = classifier.stream_tables(
        files,
        top_k=request.top_k,
        probabilities=request.probabilities,
        embeddings=request.embeddings,
        on_decode_error=lambda image, error: log_warning(
            f"Skipped {files[str(image)].display_path}: {error}."
        ),
    )
    with create_progress_bar("predict", len(files), "images") as progress_bar:
        for index, batch in enumerate(tables):
            batch_files = [files[location] for location in batch["path"]]
            batches.append(batch.with_columns(path=pl.Series([file.display_path for file in batch_files])))
            labelled_files += batch_files
            if on_batch:
                with progress_bar.external_write_mode():
                    on_batch(batches[-1], index)
            progress_bar.update(len(batch))
    if not batches:
        raise InputError(f"None of the {len(files):,} images can be read. Check the files.")
    table = pl.concat(batches)
    if output_path:
        write_table(table, output_path)
    return PredictionResult(table, len(files), labelled_files, classifier.classes)


def list_input_files(raw_locations: Sequence[str]) -> dict[str, InputFile]:
    """Return the files by location.

    With one directory, display paths are relative to it. Otherwise they start with the raw location.
    """
    files = {}
    for raw_location in raw_locations:
        source = Source(resolve_location(raw_location))
        if source.fs.isfile(source.root):
            directory, name = (posixpath if is_url(source.location) else os.path).split(source.location)
            files[source.location] = InputFile(Source(directory), name, raw_location, is_listed=True)
            continue
        prefix = raw_location if len(raw_locations) > 1 else ""
        if prefix and source.list_file:
            prefix = source.location
        for path, _, _ in source.list_images():
            display_path = posixpath.join(prefix, path)
            files[source.get_location(path)] = InputFile(source, path, display_path, bool(source.list_file))
        for message in format_omissions(source.omitted):
            log_warning(message)
    return files
