"""The `current` pointer of each data set and method: a record that names a classifier and its labels."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

import polars as pl

from ovda.errors import PromotionBlockedError
from ovda.io.hashing import format_timestamp, generate_unique_name
from ovda.io.terminal import log_warning
from ovda.methods import METHODS
from ovda.outputs.tables import check_table_output, write_table
from ovda.runs.records import Run, iter_prediction_tables, read_run
from ovda.runs.results import Results, find_changed_labels
from ovda.store.records import Record
from ovda.store.store import CorruptFileError, Store


class Pointer(Record):
    run: str
    classifier: str
    labels: str
    sources: list[str] = []  # noqa: RUF012
    """Every location of the data set's images. If empty, only the run's source."""
    pinned: bool = False
    """Whether later runs leave it in place."""
    out: str | None = None
    """The manifest's `out`, which has a copy of `labels`."""


class Promotion(NamedTuple):
    pointer: Pointer
    method: str
    claim_id: str
    """Sorts with run ids: the start of the run, or the time of `ovda promote`."""


def get_claim_directory(dataset: str, method: str) -> str:
    return f"current/{quote(dataset, safe='').replace('.', '%2E')}/{method}"


def get_pointer_path(dataset: str, method: str) -> str:
    return f"{get_claim_directory(dataset, method)}.json"


def read_promotion(store: Store, dataset: str, method: str) -> Promotion | None:
    """Return the current promotion from the pointer, or else from the latest claim, which it copies."""
    pointer = store.read_record(get_pointer_path(dataset, method), Pointer)
    for path in store.list_records(get_claim_directory(dataset, method)):
        if (claim := store.read_record(path, Pointer)) and (pointer is None or claim.run == pointer.run):
            return Promotion(pointer or claim, method, posixpath.basename(path).removesuffix(".json"))
    return Promotion(pointer, method, format_timestamp(pointer.created)) if pointer else None


def list_promotions(store: Store, dataset: str) -> list[Promotion]:
    """Return the current promotion of each of the data set's methods, newest first."""
    store.fs.invalidate_cache()
    try:
        paths = store.fs.ls(store.get_path(posixpath.dirname(get_claim_directory(dataset, ""))), detail=False)
    except FileNotFoundError:
        return []
    methods = {posixpath.basename(path).removesuffix(".json") for path in paths} & set(METHODS)
    promotions = filter(None, (read_promotion(store, dataset, method) for method in methods))
    return sorted(promotions, key=lambda promotion: promotion.claim_id, reverse=True)


def get_sources(store: Store, promotions: list[Promotion]) -> set[str]:
    """Return the source locations that belong to the data set of `promotions`."""
    sources = {source for promotion in promotions for source in promotion.pointer.sources}
    runs = (read_run(store, promotion.pointer.run) for promotion in promotions)
    return sources | {run.source for run in runs if run}


def read_current_run(store: Store, dataset: str, method: str) -> Run | None:
    promotion = read_promotion(store, dataset, method)
    return read_run(store, promotion.pointer.run) if promotion else None


def iter_promoted_run_ids(store: Store, dataset: str, method: str) -> Iterator[str]:
    """Yield the run of each promotion, newest first."""
    paths = store.list_records(get_claim_directory(dataset, method))
    return (claim.run for path in paths if (claim := store.read_record(path, Pointer)))


def check_change(store: Store, run: Run, max_changed: float) -> None:
    """Raise `PromotionBlockedError` if the relabelled fraction exceeds `max_changed` or is unknown."""
    promotion = read_promotion(store, run.dataset, run.method)
    if promotion is None:
        log_warning(f"max_changed does not apply: {run.dataset} has no current {run.method} result yet.")
        return
    if promotion.pointer.run > run.id:  # `run` will not become current
        return
    current_id = promotion.pointer.run
    if (baseline := _read_labels(store, promotion.pointer)) is None:
        raise PromotionBlockedError(
            f"Cannot check max_changed: the labels of the current run {current_id} are missing or damaged "
            f"({promotion.pointer.labels}). The current result stays. `ovda promote {run.id}` accepts "
            "this run and makes it the baseline."
        )
    new_labels, old_labels = (
        Results(store, run).read_table("predict").unique("digest"),
        baseline.unique("digest"),
    )
    shared_labels = new_labels.filter(~new_labels["known"]).join(old_labels.select("digest"), on="digest")
    if shared_labels.is_empty():
        log_warning(
            f"max_changed does not apply: this run shares no uncorrected image with run {current_id}."
        )
    if (changed_count := len(find_changed_labels(shared_labels, old_labels))) > max_changed * len(
        shared_labels
    ):
        against_option = f" --against {current_id}" if read_run(store, current_id) else ""
        raise PromotionBlockedError(
            f"This run changed {changed_count:,} of the {len(shared_labels):,} earlier labels, and the "
            f"manifest allows {100 * max_changed:g}%. The current result stays. "
            f"See `ovda show predict --run {run.id}{against_option}`; `ovda promote {run.id}` accepts it."
        )


def get_relative_path(artifact_url: str) -> str:
    """Return the `stages/STAGE/KEY/FILE` part of a pointer's URL, which is valid after the store moves."""
    return "/".join(artifact_url.split("/")[-4:])


def _read_labels(store: Store, pointer: Pointer) -> pl.DataFrame | None:
    """Read the labels through the run record or the stage record, which a rerun rebuilds."""
    run = read_run(store, pointer.run)
    key = posixpath.basename(posixpath.dirname(pointer.labels))
    for artifact in filter(
        None, [run.get_artifact("predict") if run else None, store.read_artifact("predict", key)]
    ):
        with suppress(CorruptFileError):
            return store.read_table(artifact.files["table"])
    return None


def promote_run(
    store: Store, run: Run, is_manual: bool = False, new_source: str | None = None, is_pinned: bool = False
) -> bool:
    """Return whether `run` became current. A pin, a later start or a later manual promotion takes precedence.

    There are no locks. Each run writes a claim, then copies the newest claim to the pointer until
    no newer one appears.
    """
    results, claim_directory = Results(store, run), get_claim_directory(run.dataset, run.method)
    current, output_path = read_promotion(store, run.dataset, run.method), run.manifest_out
    if current and current.pointer.pinned and not is_manual:
        log_warning(
            f"The current run stays {current.pointer.run}, which is pinned. "
            f"`ovda promote {run.id}` accepts this run and removes the pin."
        )
        return False
    if current and current.pointer.run >= run.id:  # a rollback must not restore an outdated `out`
        output_path = current.pointer.out
    if output_path:
        check_table_output(output_path, iter_prediction_tables(store))
    sources = get_sources(store, list_promotions(store, run.dataset))
    pointer = Pointer(
        run=run.id,
        classifier=store.get_file_url(results.classifier_file),
        labels=store.get_file_url(results.get_artifact("predict").files["table"]),
        sources=sorted(sources | {run.source, new_source or run.source}),
        pinned=is_pinned,
        out=output_path,
    )
    store.write_record(
        posixpath.join(claim_directory, f"{generate_unique_name() if is_manual else run.id}.json"), pointer
    )
    copied_claim, latest_pointer = None, pointer
    while (newest_claim := store.list_records(claim_directory)[0]) != copied_claim:
        copied_claim, latest_pointer = newest_claim, store.read_record(newest_claim, Pointer) or pointer
        store.write_record(get_pointer_path(run.dataset, run.method), latest_pointer)
        if latest_pointer.out and (labels := _read_labels(store, latest_pointer)) is not None:
            write_table(labels, latest_pointer.out, iter_prediction_tables(store))
    return latest_pointer.run == run.id
