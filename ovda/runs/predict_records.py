"""The record of a `predict` flow run, so that `ovda status` lists it."""

from collections.abc import Iterator
from typing import Literal

from ovda.store.records import Record
from ovda.store.store import Store

PREDICT_RUN_DIRECTORY = "predict-runs"


class PredictRun(Record):
    id: str
    dataset: str
    state: Literal["complete", "failed"]
    error: str | None = None
    classifier_run: str | None = None
    """The id of the run whose classifier gave the labels."""
    predictions: str | None = None
    labelled: int | None = None
    encoded: int | None = None
    skipped: int | None = None

    def format_progress(self) -> str:
        return self.state + (f": {self.error}" if self.error else "")

    def save(self, store: Store) -> None:
        store.write_record(f"{PREDICT_RUN_DIRECTORY}/{self.id}.json", self)


def iter_predict_runs(store: Store) -> Iterator[PredictRun]:
    """Yield the readable records, newest first."""
    paths = store.list_records(PREDICT_RUN_DIRECTORY)
    return filter(None, (store.read_record(path, PredictRun) for path in paths))
