"""The runs that `ovda status` lists."""

from itertools import islice
from typing import Any, NamedTuple

from ovda.runs.predict_records import PredictRun, iter_predict_runs
from ovda.runs.promotion import Pointer, list_promotions
from ovda.runs.records import Run, iter_runs, read_run
from ovda.store.store import Store

MAX_LISTED_RUNS = 20
MAX_LISTED_PREDICT_RUNS = 5
RUN_FIELDS = {"dataset", "source", "method", "model", "state", "created", "current", "error"}


class RecentRuns(NamedTuple):
    runs: list[Run]
    predict_runs: list[PredictRun]
    pointers: dict[str, Pointer]
    """By the id of the current run that each names."""

    def to_dict(self) -> dict[str, Any]:
        runs = [
            {
                "run": run.id,
                **run.model_dump(mode="json", include=RUN_FIELDS),
                "metrics": run.metrics,
                "is_current": run.id in self.pointers,
                "is_pinned": run.id in self.pointers and self.pointers[run.id].pinned,
            }
            for run in self.runs
        ]
        predict_runs = [
            {"run": run.id, **run.model_dump(mode="json", exclude={"id", "format"})}
            for run in self.predict_runs
        ]
        return {"runs": runs, "predict_runs": predict_runs}


def list_recent_runs(store: Store) -> RecentRuns:
    """Return the latest runs, newest first, followed by any older current run of their data sets."""
    runs = list(islice(iter_runs(store), MAX_LISTED_RUNS))
    pointers = {
        promotion.pointer.run: promotion.pointer
        for dataset in {run.dataset for run in runs}
        for promotion in list_promotions(store, dataset)
    }
    older_ids = sorted(pointers.keys() - {run.id for run in runs}, reverse=True)
    runs += filter(None, (read_run(store, run_id) for run_id in older_ids))
    return RecentRuns(runs, list(islice(iter_predict_runs(store), MAX_LISTED_PREDICT_RUNS)), pointers)
