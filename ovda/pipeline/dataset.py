"""Resolves what a run adapts to: its images, classes and given labels."""

import os
import posixpath
from dataclasses import dataclass
from functools import cache

import polars as pl

from ovda.datasets.archives import strip_archive_suffix
from ovda.datasets.class_lists import find_class_file, parse_class_names, read_class_names
from ovda.datasets.class_names import NONE_OF_THESE, ClassList, ClassName, create_class_name
from ovda.datasets.directory_matching import apply_exclusions
from ovda.datasets.directory_names import check_class_directories
from ovda.datasets.given_labels import LabelFileReader
from ovda.datasets.layout import FilesBySplit, get_split_depth, group_by_class_directory, sample_files
from ovda.datasets.manifest import (
    Manifest,
    is_shipped_manifest,
    parse_class_entries,
    resolve_data_location,
)
from ovda.datasets.omissions import OmissionCounts, format_omissions
from ovda.datasets.shards import SHARD_MEMBER_PATH
from ovda.datasets.source import ImageFile, Source
from ovda.datasets.source_truth import find_source_truth
from ovda.datasets.split_counts import count_unlabelled_images
from ovda.datasets.splits import find_list_files, split_files
from ovda.errors import InputError, format_truncated_list
from ovda.io.filesystems import resolve_location
from ovda.labeling.labeler import LabelerInput
from ovda.pipeline.request import Request
from ovda.pipeline.run_config import RunConfig
from ovda.prompts.prompt_files import read_prompts
from ovda.store.store import Store

MAX_PRINTED_CLASSES = 10


@dataclass(frozen=True)
class Dataset:
    name: str
    source: Source
    files: FilesBySplit
    """Within any `--sample`."""
    omitted: OmissionCounts
    """The files below the source that get no label, except the images that the index skips."""
    classes: ClassList
    file_prompts: dict[str, list[str]]
    corrections: pl.DataFrame
    training_corrections: pl.DataFrame
    """Those of images that are adapted on. The others change the output only."""
    given_labels: pl.DataFrame | None
    """For the labeler: a label file's, or the source's own true labels, but never a truth file's."""
    true_labels: dict[str, str]
    """By path. They go to the index's file of true labels, and nowhere else."""
    truth_file: str | None
    input_files: list[str]
    notices: list[str]

    @property
    def all_files(self) -> list[ImageFile]:
        return [file for split in self.files.values() for file in split]


@dataclass(frozen=True)
class _Listing:
    files: FilesBySplit
    sampled_files: FilesBySplit
    listed_labels: dict[str, str]
    """By path, from shards and list files."""
    omitted: OmissionCounts


def resolve_dataset(
    request: Request,
    manifest: Manifest,
    manifest_file: str | None,
    base_directory: str,
    config: RunConfig,
    store: Store,
) -> Dataset:
    if manifest_file:
        source = Source(resolve_data_location(manifest, resolve_location(request.root or base_directory)))
    else:
        source = Source(resolve_location(request.source))
    is_shipped = is_shipped_manifest(manifest_file)
    listing = _list_images(source, manifest, is_shipped, request.sample, config.seed)
    notices, options = format_omissions(listing.omitted), config.options

    entries, class_file, origin = _resolve_classes(request, manifest, base_directory, source, listing)
    classes = ClassList(entries, request.background or manifest.background)
    reader = LabelFileReader(store, source, listing.files, notices.append)
    corrections_file = _resolve_file(request.corrections, manifest.corrections, base_directory)
    corrections = reader.read_annotations(corrections_file, "corrections file", classes)
    if NONE_OF_THESE in corrections["label"]:
        classes = classes.with_background()
    if corrections_file and not options.learner:
        notices.append(f"{options.method} learns nothing: the corrections change the output only.")
    first_names = format_truncated_list(map(repr, classes.names), MAX_PRINTED_CLASSES)
    notices.append(f"{len(classes.names):,} classes, from {class_file or origin}: {first_names}.")
    prompt_file = options.prompts.file
    file_prompts = read_prompts(prompt_file, classes, notices.append) if prompt_file else {}

    @cache
    def find_source_labels() -> dict[str, str]:
        return find_source_truth(
            listing.sampled_files,
            classes,
            listing.listed_labels,
            get_split_depth(listing.files),
            notices.append,
        )

    given_labels = None
    label_file = options.label_source if options.needs(LabelerInput.LABEL_FILE) else None
    if label_file:
        given_labels = reader.read_label_file(label_file, classes)
    elif options.is_supervised:
        given_labels = reader.to_training_labels(find_source_labels())

    if truth_file := _resolve_file(request.truth, manifest.truth, base_directory):
        if not (true_labels := dict(reader.read_annotations(truth_file, "truth file", classes).rows())):
            raise InputError(
                f"The truth file {truth_file} labels none of the images. Add rows below its header."
            )
    else:
        true_labels = find_source_labels()
    input_files = [manifest_file, class_file, prompt_file, label_file, corrections_file, truth_file]
    base_name = posixpath.basename(source.location.replace(os.sep, "/").rstrip("/"))
    return Dataset(
        name=manifest.name or strip_archive_suffix(base_name) or source.location,
        source=source,
        files=listing.sampled_files,
        omitted=listing.omitted,
        classes=classes,
        file_prompts=file_prompts,
        corrections=corrections,
        training_corrections=reader.filter_adapted(corrections),
        given_labels=given_labels,
        true_labels=true_labels,
        truth_file=truth_file,
        input_files=list(filter(None, input_files + find_list_files(manifest.splits, source.directory))),
        notices=notices,
    )


def _list_images(
    source: Source, manifest: Manifest, is_shipped: bool, sample_size: int | None, seed: int
) -> _Listing:
    try:
        # A shipped manifest covers several editions of a download, so not all its directories exist.
        included, excluded = apply_exclusions(source, manifest.exclude, is_shipped)
        files, listed_labels = split_files(included, manifest.splits, source, is_shipped)
    except InputError as error:
        raise InputError(f"{error}{manifest.download_hint}") from error
    sampled_files = sample_files(files, sample_size, seed) if sample_size else files
    omitted = count_unlabelled_images(included, files, sampled_files) | source.omitted
    if excluded:
        omitted["excluded"] = excluded
    return _Listing(files, sampled_files, source.labels | listed_labels, omitted)


def _resolve_classes(
    request: Request, manifest: Manifest, base_directory: str, source: Source, listing: _Listing
) -> tuple[list[ClassName], str | None, str]:
    """Return the classes, the file that lists them if there is one, and a phrase for their origin."""
    if request.classes is None:
        raw_classes, origin = manifest.classes, "the manifest"
    else:
        raw_classes = request.classes if isinstance(request.classes, str) else [*request.classes]
        origin, base_directory = "--classes", ""
    if isinstance(raw_classes, list):
        return parse_class_entries(raw_classes), None, origin
    if raw_classes is None:
        class_file, (names, origin) = None, _infer_class_names(source, listing)
    else:
        class_file = find_class_file(raw_classes, base_directory)
        names = read_class_names(class_file) if class_file else parse_class_names(raw_classes)
    return list(map(create_class_name, names)), class_file, origin


def _infer_class_names(source: Source, listing: _Listing) -> tuple[list[str], str]:
    labels = {listing.listed_labels.get(file.path) for split in listing.files.values() for file in split}
    if names := sorted(filter(None, labels)):
        return names, "the source's labels"
    is_sharded = bool(SHARD_MEMBER_PATH.fullmatch(next(iter(listing.files.values()))[0].path))
    if is_sharded or not (directories := group_by_class_directory(listing.files)):
        raise InputError(
            f"No class names: the images in {source.location} are not in two or more class directories. "
            "Give --classes a,b,c or a file of names."
        )
    check_class_directories(directories, source.location)
    return list(directories), "the directory names"


def _resolve_file(flag_value: str | None, manifest_value: str | None, base_directory: str) -> str | None:
    return (
        resolve_location(flag_value)
        if flag_value
        else manifest_value and resolve_location(manifest_value, base_directory)
    )
