"""Reads a run's tables, and joins them with zero-shot labels, true labels or another run's labels."""

from functools import cached_property

import polars as pl

from ovda.datasets.index import select_images
from ovda.errors import InputError
from ovda.evaluation.metrics import join_truth
from ovda.pipeline.step import format_step_name
from ovda.runs.records import Run, read_index_with_skips
from ovda.stages.names import StageName
from ovda.store.records import Artifact, FileRef
from ovda.store.store import Store

TEACHER_VOTES = pl.selectors.starts_with("vote_")


class Results:
    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run

    def get_artifact(self, stage: StageName, model: str | None = None) -> Artifact:
        if artifact := self.run.get_artifact(stage, model):
            return artifact
        step_names = ", ".join(format_step_name(step.stage, step.model) for step in self.run.steps) or "none"
        raise InputError(
            f"The run {self.run.id} has no step {format_step_name(stage, model)}. It finished: {step_names}."
        )

    def read_table(self, stage: StageName, name: str = "table") -> pl.DataFrame:
        return self.store.read_table(self.get_artifact(stage).files[name])

    def read_optional_table(self, stage: StageName, name: str = "table") -> pl.DataFrame | None:
        artifact = self.run.get_artifact(stage)
        return self.read_table(stage, name) if artifact and name in artifact.files else None

    @property
    def classifier_file(self) -> FileRef:
        return self.get_artifact(self.run.classifier_stage).files["classifier"]

    @cached_property
    def index(self) -> pl.DataFrame:
        return read_index_with_skips(self.store, self.run)

    def with_paths(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Return an epoch's `labels`, which identify images by digest, with a `path` column."""
        paths = select_images(self.index, "adapted")
        return paths.join(labels, on="digest", maintain_order="left").select("path", *labels.columns)

    def with_zero_shot(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Return `labels` with `zero_shot_label`: from `predict`, else the student's vote, else null."""
        if "zero_shot_label" in labels.columns:
            return labels
        sources = (
            (self.read_optional_table("predict"), "zero_shot_label"),
            (self.read_optional_table("pseudo-label"), f"vote_{self.run.model}"),
        )
        zero_shot_tables = [
            table.select("digest", zero_shot_label=column)
            for table, column in sources
            if table is not None and column in table.columns
        ]
        if not zero_shot_tables:
            return labels.with_columns(zero_shot_label=pl.lit(None, pl.String))
        return _join_by_digest(labels, pl.concat(zero_shot_tables))

    def with_votes(self, labels: pl.DataFrame) -> pl.DataFrame:
        pseudo_labels = self.read_optional_table("pseudo-label")
        if pseudo_labels is None or labels.select(TEACHER_VOTES).width:
            return labels
        return _join_by_digest(labels, pseudo_labels.select("digest", TEACHER_VOTES))

    def with_truth(self, labels: pl.DataFrame) -> pl.DataFrame:
        if "known" not in labels.columns:
            labels = _join_by_digest(labels, self.read_table("pseudo-label").select("digest", "known"))
        return join_truth(labels, self.read_table("index", "truth"))


def find_changed_labels(labels: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `labels` whose digest has a different label in `other`."""
    other_labels = other.select("digest", other_label="label", other_confidence="confidence")
    return _join_by_digest(labels, other_labels).filter(pl.col("label") != pl.col("other_label"))


def find_changed_settings(run: Run, other: Run) -> list[tuple[str, object, object]]:
    """Return (name, value in `other`, value in `run`) for each differing setting. A missing one is None."""

    def collect_settings(record: Run) -> dict[str, object]:
        step_settings = {
            f"{format_step_name(step.stage, step.model)}: {name}": value
            for step in record.steps
            for name, value in step.artifact.settings.items()
        }
        return {"method": record.method, "model": record.model, **step_settings}

    new, old = collect_settings(run), collect_settings(other)
    return [(name, old.get(name), new.get(name)) for name in new | old if old.get(name) != new.get(name)]


def _join_by_digest(labels: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    return labels.join(other.unique("digest", keep="first"), on="digest", how="left", maintain_order="left")
