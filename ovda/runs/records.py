"""The record of a run: its method and source, its state, and the artifacts of its steps."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import polars as pl

from ovda.datasets.index import add_skip_reasons
from ovda.datasets.manifest import ClassEntry
from ovda.methods import METHODS
from ovda.pipeline.step import StepRecord
from ovda.stages.names import STAGE_NAMES, StageName
from ovda.store.records import Artifact, Record
from ovda.store.store import CorruptFileError, Store


class Run(Record):
    id: str
    dataset: str
    source: str
    method: str
    model: str
    state: Literal["running", "complete", "held", "failed", "interrupted"] = "running"
    """A run that was killed stays `running`."""
    steps: list[StepRecord]
    supervised: bool = False
    """Whether it trained on the source's true labels."""
    current: str | None = None
    """The step that is in progress, or in which the run ended early."""
    error: str | None = None
    trial: bool | None = None
    """True for `--sample` runs and comparison cells. None if it was not recorded."""
    request: dict[str, Any] | None = None
    """The options, with absolute paths. This and the fields below are None if they were not recorded."""
    classes: list[str | ClassEntry] | None = None
    background: str | None = None
    truth_file: str | None = None
    manifest_out: str | None = None
    """The file that holds this run's labels while it is current."""

    def save(self, store: Store) -> None:
        store.write_record(f"runs/{self.id}.json", self)

    def get_artifact(self, stage: StageName, model: str | None = None) -> Artifact | None:
        """Return the stage's artifact. For a per-model stage, `model` defaults to the student."""
        matching_models = (None, model or self.model)
        return next(
            (step.artifact for step in self.steps if step.stage == stage and step.model in matching_models),
            None,
        )

    def format_progress(self) -> str:
        """Return the state, with the step and the error if the run ended before the last stage."""
        if self.state == "complete":
            last_stage = self.steps[-1].stage
            return "complete" if last_stage == STAGE_NAMES[-1] else f"complete until {last_stage}"
        state = "running, or killed," if self.state == "running" else self.state
        return (
            state
            + (f" in {self.current}" if self.current else "")
            + (f": {self.error}" if self.error else "")
        )

    @property
    def method_title(self) -> str:
        return format_method_label(self.method, self.supervised)

    @property
    def has_learner(self) -> bool:
        return METHODS[self.method].learner_path is not None

    @property
    def classifier_stage(self) -> StageName:
        return "train" if self.has_learner else "encode-text"

    @property
    def metrics(self) -> dict[str, Any] | None:
        evaluation = self.get_artifact("evaluate")
        return evaluation.summary.metrics if evaluation else None


def format_method_label(method: str, supervised: bool) -> str:
    return f"{method} (supervised)" if supervised else method


def iter_runs(store: Store) -> Iterator[Run]:
    """Yield the readable run records, newest first."""
    return filter(None, (store.read_record(path, Run) for path in store.list_records("runs")))


def read_run(store: Store, run_id: str) -> Run | None:
    return store.read_record(f"runs/{run_id}.json", Run)


def iter_prediction_tables(store: Store) -> Iterator[pl.DataFrame]:
    """Yield each distinct, intact table of final labels in `store`, newest first."""
    seen_files = set()
    for run in iter_runs(store):
        if (artifact := run.get_artifact("predict")) and (file := artifact.files["table"]) not in seen_files:
            seen_files.add(file)
            with suppress(CorruptFileError):
                yield store.read_table(file)


def read_index_with_skips(store: Store, run: Run) -> pl.DataFrame:
    """Return the run's index, with the reason in `skipped` for each image that could not be used."""
    index = run.get_artifact("index")
    assert index is not None
    reasons: dict[str, str] = {}
    for step in run.steps:
        if step.artifact.summary.unreadable:
            table = store.read_table(step.artifact.files["table"]).drop_nulls("skipped")
            reasons |= dict(table.select("digest", "skipped").rows())
    return add_skip_reasons(store.read_table(index.files["table"]), reasons)
