"""Assigns images to the train and test splits, by directory, shard name or list file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from ovda.datasets.directory_matching import match_prefixes
from ovda.datasets.directory_names import get_split_kind
from ovda.datasets.layout import TEST, TRAIN, UNSPLIT, FilesBySplit, get_split_depth
from ovda.datasets.lists import find_list_file, read_image_list
from ovda.datasets.manifest import ImageList, Split, Splits
from ovda.datasets.source import ImageFile, Source
from ovda.errors import InputError, format_suggestion, format_truncated_list

HUB_SHARD = re.compile(r"(?:^|/)(train|test|validation)(?:-[^/]*)?\.parquet/")
RECURSIVE_WILDCARD = "**/"
ALTERNATIVE_SEPARATOR = " | "


def split_files(
    files: list[ImageFile], splits: Splits | None, source: Source, allow_missing: bool
) -> tuple[FilesBySplit, dict[str, str]]:
    """Return the files of each split, and the labels that list files give, by path.

    With `allow_missing`, a split may name directories that do not exist, as long as it has images.
    """
    if not splits:
        return {UNSPLIT: files} if source.list_file else _split_by_names(files), {}
    resolver = _SplitResolver(files, source, allow_missing)
    files_by_split = {TRAIN: resolver.select_files(splits.train), TEST: resolver.select_files(splits.test)}
    for split, split_members in files_by_split.items():
        if not split_members:
            split_config = getattr(splits, split)
            directory_prefix = f"{split_config.strip('/')}/, " if isinstance(split_config, str) else ""
            raise InputError(
                f"No images in {directory_prefix}the {split} split. Check `splits` in the manifest."
            )
    if not set(files_by_split[TRAIN]).isdisjoint(files_by_split[TEST]):
        raise InputError(
            "The two `splits` overlap. Without `splits`, all images are adapted on and labelled."
        )
    return files_by_split, resolver.labels


def find_list_files(splits: Splits | None, directory: str) -> list[str | None]:
    """Return the locations of the list files that `splits` names, with None for a missing one."""
    values = [splits.train, splits.test] if splits else []
    parts = [part for split in values for part in (split if isinstance(split, list) else [split])]
    image_lists = [part for part in parts if isinstance(part, ImageList)]
    list_files = [*image_lists, *(image_list.names for image_list in image_lists if image_list.names)]
    return [find_list_file(list_file, directory) for list_file in list_files]


def _split_by_names(files: list[ImageFile]) -> FilesBySplit:
    depth = get_split_depth({UNSPLIT: files})

    @cache
    def get_directory_split(directory: str) -> str | None:
        names = directory.split("/")
        if shard := HUB_SHARD.search(f"{directory}/"):
            return get_split_kind(shard[1])
        return get_split_kind(names[depth]) if depth is not None and depth < len(names) else None

    groups: dict[str | None, list[ImageFile]] = defaultdict(list)
    for file in files:
        groups[get_directory_split(file.path.rpartition("/")[0])].append(file)
    train, test = groups["train"], groups["test"] or groups["validation"]
    return {TRAIN: train, TEST: test} if train and test else {UNSPLIT: files}


class _SplitResolver:
    def __init__(self, files: list[ImageFile], source: Source, allow_missing: bool) -> None:
        self.files, self.directory = files, source.directory
        self._source, self._allow_missing = source, allow_missing
        self.labels: dict[str, str] = {}

    def select_files(self, split: Split) -> list[ImageFile]:
        selected_files: set[ImageFile] = set()
        for part in split if isinstance(split, list) else [split]:
            if isinstance(part, ImageList):
                selected_files.update(self._select_listed_files(part))
            else:
                # The whole text comes first, because a directory's name may contain the separator.
                patterns = dict.fromkeys([part, *part.split(ALTERNATIVE_SEPARATOR)])
                matches = next(filter(None, map(self._match_files, patterns)), [])
                if not matches and not self._allow_missing:
                    directories = sorted(self._source.directories)
                    hint = format_suggestion(part, directories) if directories else ""
                    raise InputError(
                        f"No images in {part.rstrip('/')}{'' if part.endswith('*') else '/'}, which `splits` "
                        f"names in the manifest. {hint}"
                    )
                selected_files.update(matches)
        return sorted(selected_files)

    def _match_files(self, pattern: str) -> list[ImageFile]:
        prefixes = match_prefixes(pattern, self._source, self.files)
        return [file for file in self.files if file.path.startswith(prefixes)]

    def _select_listed_files(self, image_list: ImageList) -> list[ImageFile]:
        rows = read_image_list(image_list, self.directory)
        matches = [self._find_file(path) for path, _ in rows]
        if missing_paths := [path for (path, _), file in zip(rows, matches, strict=True) if not file]:
            raise InputError(
                f"{len(missing_paths):,} of {len(rows):,} listed images are not in {self.directory}: "
                f"{format_truncated_list(missing_paths, 2)}."
            )
        listed_files = list(filter(None, matches))
        self.labels |= {
            file.path: label for file, (_, label) in zip(listed_files, rows, strict=True) if label
        }
        return listed_files

    def _find_file(self, path: str) -> ImageFile | None:
        prefix, wildcard, name = path.partition(RECURSIVE_WILDCARD)
        if not wildcard:
            return self._by_path.get(posixpath.normpath(path.replace("\\", "/")).lstrip("/"))
        matches = [file for file in self._by_name.get(name, ()) if file.path.startswith(prefix)]
        if len(matches) > 1:
            raise InputError(f"{path} could be {matches[0].path} or {matches[1].path}. Remove one.")
        return matches[0] if matches else None

    @cached_property
    def _by_path(self) -> dict[str, ImageFile]:
        return {file.path: file for file in self.files}

    @cached_property
    def _by_name(self) -> dict[str, Sequence[ImageFile]]:
        files_by_name: dict[str, list[ImageFile]] = {}
        for file in self.files:
            files_by_name.setdefault(posixpath.basename(file.path), []).append(file)
        return dict(files_by_name)
