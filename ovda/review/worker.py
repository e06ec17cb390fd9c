"""Does a session's slow work: it loads the models, refits after each answer, and runs the pipeline."""

from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING, Any

from ovda.datasets.class_names import NONE_OF_THESE, ClassList
from ovda.errors import OvdaError
from ovda.pipeline.request import Request
from ovda.review.directory import format_command
from ovda.review.search import model_lock
from ovda.review.session import ReviewSession
from ovda.runs.records import read_run
from ovda.runs.results import Results
from ovda.web.image_table import read_image_table

if TYPE_CHECKING:
    import polars as pl

    from ovda.review.grouping import ImageEmbeddings
    from ovda.review.refit import Refitter

PipelineRunner = Callable[[Request], dict[str, Any]]
"""Runs `adapt` and returns its summary."""


class Worker:
    def __init__(self, session: ReviewSession, run_pipeline: PipelineRunner) -> None:
        self._session, self._run_pipeline = session, run_pipeline
        self._refitter: Refitter | None = None
        self._embeddings: ImageEmbeddings | None = None
        self._prepared_for: tuple[ClassList, bool] | None = None
        self._fitted_corrections: pl.DataFrame | None = None

    def run_until_closed(self) -> None:
        """Answers that arrive during a refit share the next one."""
        session, status = self._session, self._session.status
        self._refit_labels()
        Thread(target=self._preload_text_tower, daemon=True).start()
        while True:
            with session.condition:
                session.condition.wait_for(
                    lambda: session.is_closed or status.is_finishing or status.revision != session.revision
                )
            if session.is_closed:
                return
            if status.is_finishing:
                self._finish_review()
            else:
                self._refit_labels()

    def _preload_text_tower(self) -> None:
        with suppress(OvdaError):  # a search by phrase reports it
            self._session.search.load_text_tower()

    def _refit_labels(self) -> None:
        from ovda.review.grouping import propose_image_groups

        session = self._session
        with session.condition:
            revision, classes = session.revision, session.directory.classes
            corrections = session.directory.files["corrections"].answers
        # The first "none of these" adds the background class.
        if (key := (classes, NONE_OF_THESE in corrections["label"])) != self._prepared_for:
            self._prepare_refitter()
            # The refitter reads the files, which an answer may have changed meanwhile.
            self._prepared_for = key if revision == session.revision else None
        if self._refitter and corrections is not self._fitted_corrections:
            self._publish_labels(self._refitter.refit_labels(corrections))
            self._fitted_corrections = corrections
        with session.condition:
            table, classes = session.build_indexed_table(), session.directory.classes
        assert self._embeddings is not None
        groups = propose_image_groups(table, classes, self._embeddings, session.skipped_images)
        with session.update() as status:
            status.groups, status.revision, status.is_loading = groups, revision, False

    def _prepare_refitter(self) -> None:
        from ovda.review.grouping import read_embeddings
        from ovda.review.refit import prepare_refitter

        session, message = self._session, None
        self._refitter = self._fitted_corrections = None
        with session.update() as status:
            status.is_loading = True
        try:
            with model_lock:
                self._refitter = prepare_refitter(session.directory.build_request())
        except (OvdaError, OSError) as error:
            message = f"The labels cannot refit, but your answers are saved. {error}"
        self._embeddings = read_embeddings(session.images["digest"], self._refitter, session.search)
        with session.update() as status:
            status.can_refit, status.refit_error = self._refitter is not None, message

    def _publish_labels(self, labels: pl.DataFrame) -> None:
        session = self._session
        images = session.images.update(labels, on="digest", include_nulls=True)  # only this thread writes it
        with session.update() as status:
            status.previous_labels, session.images = session.images["label"], images
            status.label_version += 1

    def _finish_review(self) -> None:
        session, result, message = self._session, None, None
        request = session.directory.build_request()
        try:
            with model_lock:
                summary = self._run_pipeline(request)
            run = read_run(session.results.store, summary["run"])
            assert run is not None
            results = Results(session.results.store, run)
            self._publish_labels(read_image_table(results).drop("path"))
            with session.update():
                session.directory.add_run_answers(results)
            result = {"labelled": summary["labelled"], "command": format_command(request)}
        except (OvdaError, OSError) as error:
            message = str(error)
        with session.update() as status:
            status.is_finishing, status.result, status.finish_error = False, result, message
