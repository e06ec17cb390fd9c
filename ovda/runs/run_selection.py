"""Selects the run that `--run` names, or that a command uses without it."""

from ovda.errors import InputError, format_suggestion, format_truncated_list
from ovda.io.terminal import log_warning
from ovda.runs.promotion import (
    Promotion,
    get_sources,
    iter_promoted_run_ids,
    list_promotions,
    read_current_run,
)
from ovda.runs.records import Run, iter_runs
from ovda.stages.names import StageName
from ovda.store.store import Store


def find_run(
    store: Store, stage: StageName, run_id: str | None, dataset: str | None, prefer_current: bool = False
) -> Run:
    """Return the run that `run_id` names, or else the one that `select_default_run` selects.

    `run_id` is `current`, `previous`, or the start of an id or of its random part.
    """
    runs = _list_runs(store)
    if not run_id:
        return select_default_run(store, runs, stage, dataset, prefer_current)
    if run_id in ("current", "previous"):
        current, *earlier_runs = _list_current_history(store, runs, stage, dataset)
        return current if run_id == "current" else _select_previous_run(current, earlier_runs, stage)
    matches = [
        run for run in runs if any(text.startswith(run_id) for text in (run.id, run.id.partition("-")[2]))
    ]
    if len(matches) > 1:
        raise InputError(
            f"{run_id!r} matches {len(matches):,} runs: {format_truncated_list(run.id for run in matches)}. "
            "Give more characters."
        )
    if not matches:
        choices = ["current", "previous", *(run.id for run in runs)]
        raise InputError(f"There is no run {run_id!r}. {format_suggestion(run_id, choices)}")
    return matches[0]


def find_last_run(store: Store, dataset: str | None) -> Run:
    """Return the latest run that got past its index, in whatever state it ended."""
    if runs := [run for run in _filter_dataset(_list_runs(store), dataset) if run.steps]:
        return runs[0]
    raise InputError(f"No run in {store.location} has listed its images. `ovda status` gives the cause.")


def find_baseline_run(store: Store, run: Run) -> Run | None:
    """Return the current run of the data set and method of `run`, or else the last result of its source."""
    if current := read_current_run(store, run.dataset, run.method):
        return current
    complete_runs = (other for other in iter_runs(store) if other.state == "complete")
    return next(
        (other for other in complete_runs if other.source == run.source and other.get_artifact("predict")),
        None,
    )


def _list_runs(store: Store) -> list[Run]:
    if runs := list(iter_runs(store)):
        return runs
    raise InputError(f"There are no runs in {store.location}. Run `ovda adapt` first, or give its --store.")


def _list_current_history(store: Store, runs: list[Run], stage: StageName, dataset: str | None) -> list[Run]:
    """Return the runs that have been current, newest first. Without a promotion, the complete runs."""
    complete_runs, promotions = _select_dataset(store, runs, dataset)
    runs_by_id = {run.id: run for run in runs}
    if promotions and (current := runs_by_id.get(promotions[0].pointer.run)):
        run_ids = iter_promoted_run_ids(store, current.dataset, current.method)
        return [current, *(runs_by_id[run_id] for run_id in run_ids if run_id in runs_by_id)]
    if history := [run for run in complete_runs if run.get_artifact(stage)]:
        return history
    raise InputError(f"No complete run has the stage {stage}. `ovda status` lists the runs.")


def _select_previous_run(current: Run, earlier_runs: list[Run], stage: StageName) -> Run:
    """Skip the reruns with the result of `current`: rolling back to one would change nothing."""

    def get_result(run: Run) -> object:
        artifact = run.get_artifact("predict") or run.get_artifact(stage)
        return artifact and (artifact.inputs.get("classifier"), artifact.content)

    for run in earlier_runs:
        if get_result(run) != get_result(current):
            return run
    raise InputError(f"No run before {current.id} has another result. `ovda status` lists the runs.")


def select_default_run(
    store: Store, runs: list[Run], stage: StageName, dataset: str | None, prefer_current: bool
) -> Run:
    """Return the current run or else the latest one, among the complete `runs` that have `stage`.

    Without `prefer_current`, a run that started after the latest promotion takes precedence, so that
    a run with corrections or `--until` can be inspected. `runs` is sorted newest first.
    """
    runs, promotions = _select_dataset(store, runs, dataset)
    runs = [run for run in runs if any(step.stage == stage for step in run.steps)]
    candidates = [run for run in runs if not any(_is_rejected(run, promotion) for promotion in promotions)]
    if not candidates:
        raise InputError(
            f"No complete run has the stage {stage}{', except rolled-back ones' if runs else ''}. "
            "`ovda status` lists the runs; --run takes any."
        )
    if not promotions:
        return candidates[0]
    latest, runs_by_id = candidates[0], {run.id: run for run in candidates}
    current = next(filter(None, (runs_by_id.get(promotion.pointer.run) for promotion in promotions)), None)
    if current is None or (
        not prefer_current and latest is not current and latest.id > promotions[0].claim_id
    ):
        log_warning(
            f"Using run {latest.id}, not the current run {promotions[0].pointer.run}. --run selects another."
        )
        return latest
    if current is not runs[0]:
        log_warning(
            f"Using the current run {current.id}, not the later run {runs[0].id}. --run selects another."
        )
    return current


def _filter_dataset(runs: list[Run], dataset: str | None) -> list[Run]:
    if matches := [run for run in runs if not dataset or dataset in (run.dataset, run.source)]:
        return matches
    hint = format_suggestion(dataset or "", sorted({run.dataset for run in runs}))
    raise InputError(f"There is no data set {dataset!r} in this store. {hint}")


def _select_dataset(store: Store, runs: list[Run], dataset: str | None) -> tuple[list[Run], list[Promotion]]:
    """Return the complete runs and the promotions of `dataset`, or of the store's only data set."""
    runs = [run for run in _filter_dataset(runs, dataset) if run.state == "complete"]
    promotions = {name: list_promotions(store, name) for name in {run.dataset for run in runs}}
    # The locations of a moved data set count as one source.
    aliases: dict[str, str] = {}
    for name in sorted(promotions):
        sources = get_sources(store, promotions[name])
        aliases |= dict.fromkeys(sources, min(sources, default=""))
        if name == dataset and sources:  # a trial on another source may have the same name
            runs = [run for run in runs if run.source in sources]
    if len(datasets := {aliases.get(run.source, run.source): run.dataset for run in runs}) > 1:
        choices = datasets.values() if len(set(datasets.values())) == len(datasets) else datasets
        raise InputError(
            f"This store holds several data sets: {format_truncated_list(sorted(choices))}. "
            "Give --dataset or --run."
        )
    sources = {run.source for run in runs}
    matching_promotions = [
        promotion
        for dataset_promotions in promotions.values()
        for promotion in dataset_promotions
        if sources & (known_sources := get_sources(store, [promotion])) or not known_sources
    ]
    return runs, sorted(matching_promotions, key=lambda promotion: promotion.claim_id, reverse=True)


def _is_rejected(run: Run, promotion: Promotion) -> bool:
    """Return whether `promotion` rolled back to a run that is older than `run`."""
    return run.method == promotion.method and promotion.pointer.run < run.id < promotion.claim_id
