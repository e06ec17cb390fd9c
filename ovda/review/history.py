"""Applies changes to a review's files, and undoes them."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from ovda.datasets.class_names import ClassList
from ovda.review.directory import ReviewDirectory
from ovda.web.image_table import AnswerKind


class Change(NamedTuple):
    labels: Mapping[AnswerKind, Mapping[str, str | None]]
    """By digest. None withdraws an answer."""
    classes: ClassList | None = None


class History:
    def __init__(self, directory: ReviewDirectory) -> None:
        self._directory = directory
        self.undo_stack: list[Change] = []
        self.redo_stack: list[Change] = []

    def apply_change(self, change: Change) -> None:
        self.undo_stack.append(self._write_change(change))
        self.redo_stack.clear()

    def apply_classes(self, classes: ClassList) -> None:
        """Also move the answers of a renamed or merged class to its present name."""
        labels = {}
        for kind, file in self._directory.files.items():
            names = {name: classes.find_label(name) or name for name in file.answers["label"].unique()}
            rows = file.answers.select("digest", "label", name=pl.col("label").replace(names))
            labels[kind] = dict(rows.filter(pl.col("label") != pl.col("name")).drop("label").rows())
        self.apply_change(Change(labels, classes))

    def restore_change(self, is_redo: bool) -> Change:
        """Undo or redo the last change, if there is one, and return what was written."""
        source, target = (self.redo_stack, self.undo_stack) if is_redo else (self.undo_stack, self.redo_stack)
        if not source:
            return Change({})
        target.append(self._write_change(source[-1]))
        return source.pop()

    def _write_change(self, change: Change) -> Change:
        """Return the inverse change."""
        files, previous_classes = self._directory.files, self._directory.classes
        if change.classes:
            self._directory.set_classes(change.classes)
        return Change(
            {kind: files[kind].set_labels(labels) for kind, labels in change.labels.items() if labels},
            change.classes and previous_classes,
        )
