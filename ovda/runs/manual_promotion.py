"""Promotes a run on request, to accept a held run or to roll back."""

from ovda.errors import InputError
from ovda.io.filesystems import resolve_location
from ovda.runs.dataset_names import check_run_source
from ovda.runs.promotion import get_pointer_path, promote_run
from ovda.runs.results import Results


def promote_manually(results: Results, new_source: str | None = None, is_pinned: bool = False) -> str:
    """Make the run current and return the pointer's URL. `new_source` adds a location to its data set."""
    store, run = results.store, results.run
    if not run.get_artifact("evaluate"):
        raise InputError(f"The run {run.id} has no result: it is {run.format_progress()}")
    for file in (results.classifier_file, results.get_artifact("predict").files["table"]):
        if not store.is_intact(file):
            raise InputError(
                f"The file {file.path} of run {run.id} is missing or corrupt. Choose another run."
            )
    new_source = resolve_location(new_source) if new_source else None
    check_run_source(store, run, new_source)
    if not promote_run(store, run, is_manual=True, new_source=new_source, is_pinned=is_pinned):
        raise InputError(
            f"Cannot promote {run.id}: the current run has a later timestamp. Check this machine's clock."
        )
    run.model_copy(update={"state": "complete", "error": None}).save(store)
    return store.get_url(get_pointer_path(run.dataset, run.method))
