"""The state of a review, which request threads change and the worker refits."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Condition
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.io.terminal import log_warning
from ovda.review.class_edits import ClassEdit, edit_classes
from ovda.review.directory import ReviewDirectory, check_review_directory
from ovda.review.history import Change, History
from ovda.review.search import ImageSearch
from ovda.runs.results import Results
from ovda.web.image_table import AnswerKind, read_image_table
from ovda.web.page_state import index_images


@dataclass
class WorkerStatus:
    """What the worker has done with the answers."""

    revision: int = -1
    """The session's `revision` that `groups` and the labels reflect."""
    is_loading: bool = True
    is_finishing: bool = False
    can_refit: bool = False
    label_version: int = 0
    previous_labels: pl.Series | None = None
    """Of all images, before the last refit."""
    groups: list[tuple[list[int], str]] = field(default_factory=list)
    """The image indexes and the proposed class of each group."""
    refit_error: str | None = None
    finish_error: str | None = None
    result: dict[str, Any] | None = None
    """Of the last finish, until the next answer."""


class ReviewSession:
    def __init__(self, results: Results, path: Path) -> None:
        self.results, self.images = results, read_image_table(results)
        self.directory = ReviewDirectory(path, results, self.images)
        self.history, self.search = History(self.directory), ImageSearch(results, self.images["digest"])
        self.status, self.is_closed = WorkerStatus(), False
        self.skipped_images: list[int] = []
        self.condition = Condition()
        """Guards every attribute, and wakes the worker."""
        self.revision = 0
        """Counts the changes that the worker must act on."""
        self.version = time.time_ns() // 1000
        """Grows with every change, also across a restart, so that a page can ignore older states."""

    @cached_property
    def source(self) -> Source:
        return Source(self.results.run.source)

    @contextmanager
    def update(self) -> Iterator[WorkerStatus]:
        """Return a context in which to change the session. Pages then get the new state."""
        with self.condition:
            try:
                yield self.status
            finally:
                self.version += 1
                self.condition.notify_all()

    def build_indexed_table(self) -> pl.DataFrame:
        with self.condition:
            answers = {kind: file.answers for kind, file in self.directory.files.items()}
            return index_images(self.images, self.directory.classes, answers)

    def set_answers(self, kind: AnswerKind, images: list[int], labels: Sequence[str | None]) -> None:
        """A label of None withdraws that image's answer."""
        if len(images) != len(labels) or max(images, default=0) >= len(self.images):
            raise InputError(f"Give one label for each image, and indexes below {len(self.images)}.")
        with self._record_change(needs_refit=kind == "corrections"):
            names: dict[str | None, str | None] = {None: None}
            for label in {label for label in labels if label is not None}:
                if (name := self.directory.classes.find_label(label)) is None:
                    raise InputError(f"{label!r} is no longer a class. Choose another.")
                names[label] = name
            digests = self.images["digest"].gather(images)
            self.history.apply_change(Change({kind: dict(zip(digests, map(names.get, labels), strict=True))}))

    def edit_classes(self, edit: ClassEdit) -> None:
        with self._record_change():
            self.history.apply_classes(edit_classes(self.directory.classes, edit))

    def restore_change(self, is_redo: bool) -> list[int]:
        """Undo or redo, and return the indexes of the images whose answers changed."""
        with self._record_change():
            change = self.history.restore_change(is_redo)
        digests = [digest for labels in change.labels.values() for digest in labels]
        return self.images["digest"].is_in(digests).arg_true().to_list()

    def set_skipped(self, images: list[int]) -> None:
        with self.update():
            self.revision += images != self.skipped_images
            self.skipped_images = images

    def request_finish(self) -> None:
        with self.update() as status:
            status.is_finishing, status.finish_error = True, None

    def close(self) -> None:
        with self.update():
            self.is_closed = True

    @contextmanager
    def _record_change(self, needs_refit: bool = True) -> Iterator[None]:
        with self.update() as status:
            if status.is_finishing:
                raise InputError("The pipeline is reading the answers. Try again when it has finished.")
            yield
            self.revision += needs_refit
            status.result = status.finish_error = None


@contextmanager
def open_session(results: Results, path: Path) -> Iterator[ReviewSession]:
    """Open the review in the directory `path`, which no other process may then open."""
    check_review_directory(path)
    try:
        lock = FileLock(path / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another `ovda review` is using {path}. Stop it, or give another --out.") from error
    with lock:
        if results.run.request is None:
            log_warning(
                f"Run {results.run.id} did not record its options, so the review has none of its settings, "
                "wordings or splits. To keep them, repeat its `ovda adapt` command first."
            )
        session = ReviewSession(results, path)
        try:
            yield session
        finally:
            session.close()
