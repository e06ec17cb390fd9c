"""The typed edges of the stage graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from ovda.store.records import Artifact, FileRef
from ovda.store.store import Store

if TYPE_CHECKING:
    from ovda.classifier.classifier import Classifier


@dataclass(frozen=True)
class Output[T]:
    """A part of a stage's result with its own digest, so that a change to the rest reruns nothing."""

    name: str
    """Its key in `Artifact.content`."""
    read: Callable[[Store, Artifact], T]


@dataclass(frozen=True)
class Input[T]:
    """An output of an earlier step."""

    step_name: str
    output: Output[T]


def create_table_output(name: str, file_name: str | None = None) -> Output[pl.DataFrame]:
    """Return an output that reads the artifact's file `file_name`, by default `name`."""
    return Output(name, lambda store, artifact: store.read_table(artifact.files[file_name or name]))


def create_file_output(name: str) -> Output[FileRef]:
    return Output(name, lambda _, artifact: artifact.files[name])


def create_classifier_output(name: str) -> Output[Classifier]:
    def read_classifier(store: Store, artifact: Artifact) -> Classifier:
        from ovda.classifier.classifier import Classifier

        return Classifier.from_bytes(store.read(artifact.files[name]))

    return Output(name, read_classifier)
