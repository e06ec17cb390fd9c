"""Reads the user's label files, and matches their rows to the images of a run."""

from collections.abc import Callable
from functools import cache

import polars as pl

from ovda.datasets.class_names import ClassList
from ovda.datasets.index import compute_digests
from ovda.datasets.label_files import EMPTY_LABELS, read_annotations, read_labels
from ovda.datasets.layout import TRAIN, UNSPLIT, FilesBySplit
from ovda.datasets.path_matching import ImageFinder
from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.store.store import Store


class LabelFileReader:
    def __init__(
        self,
        store: Store,
        source: Source,
        files_by_split: FilesBySplit,
        notify: Callable[[str], None],
    ) -> None:
        self._notify, self._location = notify, source.location
        files = [file for split_files in files_by_split.values() for file in split_files]
        self._all_paths = [file.path for file in files]
        self._adapted_paths = [file.path for file in files_by_split.get(TRAIN) or files_by_split[UNSPLIT]]
        self._get_digests = cache(lambda: compute_digests(store, source, files, ignore_cache=False))

    def read_label_file(self, location: str, classes: ClassList) -> pl.DataFrame:
        """Return `path`, `label` and `selected`. Rows may name only images that are adapted on."""

        def get_adapted_digests() -> dict[str, str]:
            return {path: digest for path in self._adapted_paths if (digest := self._get_digests().get(path))}

        finder = ImageFinder(self._location, self._adapted_paths, get_adapted_digests)
        return read_labels(location, classes, finder, self._notify)

    def read_annotations(self, location: str | None, file_kind: str, classes: ClassList) -> pl.DataFrame:
        """Return `path` and `label`. Rows may name images of any split."""
        if location is None:
            return EMPTY_LABELS
        finder = ImageFinder(self._location, self._all_paths, self._get_digests)
        return read_annotations(location, file_kind, classes, finder, self._notify)

    def to_training_labels(self, true_labels: dict[str, str]) -> pl.DataFrame:
        labels = self.filter_adapted(
            pl.DataFrame(list(true_labels.items()), schema=EMPTY_LABELS.schema, orient="row")
        )
        if labels["label"].n_unique() < 2:
            raise InputError(
                "A supervised method needs true labels of two or more classes among the images that it "
                "adapts on. Put them in class directories, or choose an unsupervised --method."
            )
        return labels

    def filter_adapted(self, labels: pl.DataFrame) -> pl.DataFrame:
        return labels.filter(pl.col("path").is_in(self._adapted_paths)) if len(labels) else labels
