"""Records a run that ends before its first step, so that `ovda status` lists it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath

from ovda.errors import OvdaError
from ovda.io.credentials import reject_credentials
from ovda.io.hashing import generate_unique_name
from ovda.methods import DEFAULT_METHOD, METHODS
from ovda.pipeline.request import Request, open_store
from ovda.pipeline.resolution import ResolvedRun
from ovda.runs.executor import create_run_record
from ovda.runs.predict_records import PredictRun
from ovda.runs.records import Run, iter_runs


def record_failure(request: Request, error: Exception) -> None:
    """Save a failed run from `request` alone, because the manifest may be unreadable."""
    run = Run(
        id=generate_unique_name(),
        dataset=PurePath(request.source).stem,
        source=request.source,
        method=request.method or DEFAULT_METHOD,
        model=request.model or METHODS.get(request.method or "", METHODS[DEFAULT_METHOD]).default_model,
        steps=[],
        state="failed",
        current="index",
        error=str(error),
    )
    _save_failure(request, run)


def record_predict_failure(request: Request, error: Exception, dataset: str | None = None) -> None:
    name = dataset or PurePath(request.source).stem
    _save_failure(
        request, PredictRun(id=generate_unique_name(), dataset=name, state="failed", error=str(error))
    )


def _save_failure(request: Request, run: Run | PredictRun) -> None:
    with suppress(OvdaError, OSError):
        reject_credentials(request.model_dump())
        run.save(open_store(request.store))


@contextmanager
def record_interruption(run: ResolvedRun) -> Iterator[None]:
    """On KeyboardInterrupt, save an interrupted run, unless the flow has already saved one."""
    record = create_run_record(run).model_copy(update={"state": "interrupted"})
    try:
        yield
    except KeyboardInterrupt:
        with suppress(OvdaError, OSError):
            latest = next(iter_runs(run.store), None)
            if latest is None or latest.id < record.id:
                record.save(run.store)
        raise
