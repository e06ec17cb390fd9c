"""Infers class names and true labels from a source's directory structure."""

import posixpath
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import takewhile

from ovda.datasets.class_names import ClassList
from ovda.datasets.directory_names import find_split_depth, get_split_kind
from ovda.datasets.listing import INVALID_NAME, ImageFile
from ovda.datasets.shards import SHARD_MEMBER_PATH
from ovda.io.hashing import compute_cache_key

TRAIN, TEST, UNSPLIT = "train", "test", "all"

FilesBySplit = dict[str, list[ImageFile]]
"""The images of each split: either TRAIN and TEST, or UNSPLIT."""


def sample_files(files_by_split: FilesBySplit, size: int, seed: int) -> FilesBySplit:
    """Return at most `size` files per split. Directories are ignored, as they may be true labels."""

    def compute_sample_key(file: ImageFile) -> str:
        return compute_cache_key(seed, posixpath.basename(file.path), file.size)

    return {
        split: sorted(sorted(files, key=compute_sample_key)[:size]) for split, files in files_by_split.items()
    }


def group_by_class_directory(files_by_split: FilesBySplit) -> dict[str, set[str]]:
    """Map each directory name at the level where a split first branches to its sub-directory paths."""
    subpaths: dict[str, set[str]] = {}
    for components in _get_class_components(files_by_split).values():
        if components:
            subpaths.setdefault(components[0], set()).add("/".join(components[1:]))
    return dict(sorted(subpaths.items()))


def find_true_labels(
    files_by_split: FilesBySplit,
    classes: ClassList,
    listed_labels: Mapping[str, str],
    split_depth: int | None,
) -> dict[str, str]:
    """Map each path to its class in `listed_labels`, or else to its outermost class directory."""
    find_class = cache(classes.find)

    @cache
    def find_label(directory: str, split: str) -> str | None:
        # A split directory gives no label, even where `train` is one of the classes.
        names = _remove_split_component(directory, split_depth)
        if split != UNSPLIT and split_depth is None:
            names = names[1:]
        return next(filter(None, map(find_class, names)), None)

    return {
        path: label
        for split, files in files_by_split.items()
        for path, _, _ in files
        if (
            label := find_class(listed_labels[path])
            if path in listed_labels
            else find_label(path.rpartition("/")[0], split)
        )
    }


def count_unmatched_labels(
    files_by_split: FilesBySplit, listed_labels: Mapping[str, str], true_labels: Mapping[str, str]
) -> Counter[str]:
    """Count the images without a true label by their listed label, or else by their class directory."""
    components = _get_class_components(files_by_split)
    counts: Counter[str] = Counter()
    for files in files_by_split.values():
        for path, _, _ in files:
            if path in true_labels:
                continue
            if path in listed_labels:
                counts[listed_labels[path]] += 1
            elif not SHARD_MEMBER_PATH.fullmatch(path):
                counts.update(components.get(path.rpartition("/")[0], [])[:1])
    return counts


def get_split_depth(files_by_split: FilesBySplit) -> int | None:
    return find_split_depth(
        Counter(path.rpartition("/")[0] for files in files_by_split.values() for path, _, _ in files)
    )


def _get_class_components(files_by_split: FilesBySplit) -> dict[str, list[str]]:
    """Map each directory with images to its path components, without the split and the common prefix."""
    split_depth = get_split_depth(files_by_split)
    components_by_directory: dict[str, list[str]] = {}
    for files in files_by_split.values():
        directories = {
            path.rpartition("/")[0] for path, _, fingerprint in files if fingerprint != INVALID_NAME
        }
        components = {directory: _remove_split_component(directory, split_depth) for directory in directories}
        prefix_length = _count_common_components(list(components.values()))
        components_by_directory |= {
            directory: names[prefix_length:] for directory, names in components.items()
        }
    return components_by_directory


def _count_common_components(paths: list[list[str]]) -> int:
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))


def _remove_split_component(directory: str, split_depth: int | None) -> list[str]:
    names = filter(None, directory.split("/"))
    return [name for depth, name in enumerate(names) if depth != split_depth or not get_split_kind(name)]
