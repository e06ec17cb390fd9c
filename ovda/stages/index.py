"""The stage `index`: each image's path, digest and split, and the true labels in a separate file."""

from dataclasses import dataclass

import polars as pl

from ovda.datasets.index import (
    ROLE_FILTERS,
    Role,
    build_index_table,
    check_skip_ratio,
    compute_digests,
    select_images,
)
from ovda.datasets.layout import FilesBySplit
from ovda.io.hashing import hash_table
from ovda.stages.context import StageContext
from ovda.stages.outputs import Output, create_table_output
from ovda.stages.stage import NoInputs, Stage, StageResult
from ovda.store.records import StageSummary


@dataclass(frozen=True)
class Config:
    source: str
    files: FilesBySplit
    true_labels: dict[str, str]
    """By path."""


def _list_digests(table: pl.DataFrame, role: Role) -> pl.Series:
    return select_images(table, role)["digest"].unique().sort()


def _create_digests_output(role: Role) -> Output[pl.Series]:
    return Output(role, lambda store, artifact: _list_digests(TABLE.read(store, artifact), role))


TABLE = create_table_output("table")
TRUTH = create_table_output("truth")
DIGESTS = {role: _create_digests_output(role) for role in ROLE_FILTERS}


def run_index(config: Config, inputs: NoInputs, context: StageContext) -> StageResult:
    source, files = context.images.source, [file for split in config.files.values() for file in split]
    digests = compute_digests(context.store, source, files, context.ignore_cache)
    table = build_index_table(config.files, digests, source.read_errors)
    check_skip_ratio(table)
    truth = pl.DataFrame(
        list(config.true_labels.items()), {"path": pl.String, "truth": pl.String}, orient="row"
    )
    return StageResult(
        {"table": context.put_table("index", table), "truth": context.put_table("truth", truth)},
        {
            TABLE: hash_table(table),
            TRUTH: hash_table(truth),
            **{DIGESTS[role]: hash_table(_list_digests(table, role).to_frame()) for role in ROLE_FILTERS},
        },
        StageSummary(images=len(table)),
        is_cacheable=all(file.stamp and (file.skip_reason or file.path in digests) for file in files),
    )


STAGE = Stage("index", 4, run_index)
