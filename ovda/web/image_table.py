"""Reads a run's images and answers in the form that the pages show."""

from typing import Literal, get_args

import polars as pl

from ovda.datasets.index import select_images
from ovda.runs.results import Results

AnswerKind = Literal["corrections", "truth"]
ANSWER_KINDS: tuple[AnswerKind, ...] = get_args(AnswerKind)

SCHEMA = pl.Schema(
    {
        "path": pl.String,
        "digest": pl.String,
        "label": pl.String,
        "runner_up": pl.String,
        "confidence": pl.Float32,
        "runner_up_confidence": pl.Float32,
        "zero_shot_label": pl.String,
        "zero_shot_confidence": pl.Float32,
        "known": pl.Boolean,
        "review": pl.Int64,
        "fits_no_class": pl.Boolean,
        "suggested_class": pl.String,
        "is_labelled": pl.Boolean,
    }
)
"""Each method's tables have some of these columns. The others are null."""


def read_image_table(results: Results) -> pl.DataFrame:
    """Return one row for each distinct image, sorted by path, with `SCHEMA`, `truth` and `is_adapted`.

    An image without a final label has its pseudo-label. A corrected image has its zero-shot label, which
    is what remains if the correction is withdrawn.
    """
    predictions = results.read_table("predict").with_columns(
        runner_up=pl.col("top5").list.get(1), is_labelled=True
    )
    tables = [pl.DataFrame(schema=SCHEMA), predictions]
    if (pseudo_labels := results.read_optional_table("pseudo-label")) is not None:
        unlabelled = pseudo_labels.join(predictions, on="digest", how="anti", maintain_order="left")
        tables.append(results.with_zero_shot(unlabelled) if len(unlabelled) else unlabelled)
    images = pl.concat(tables, how="diagonal_relaxed").select(SCHEMA.names()).cast(SCHEMA)
    truth = results.read_table("index", "truth")
    return (
        images.unique("digest", keep="first", maintain_order=True)
        .join(truth, on="path", how="left")
        .with_columns(
            pl.col("fits_no_class", "is_labelled").fill_null(False),
            label=pl.when("known").then(pl.coalesce("zero_shot_label", "label")).otherwise("label"),
            confidence=pl.when("known").then("zero_shot_confidence").otherwise("confidence").fill_null(0),
            is_adapted=pl.col("digest").is_in(select_images(results.index, "adapted")["digest"].implode()),
        )
        .sort("path")
    )


def read_run_answers(results: Results) -> dict[AnswerKind, pl.DataFrame]:
    """Return `path`, `label` and `digest` of the rows that the run took from each kind of file."""
    truth = results.read_table("index", "truth").rename({"truth": "label"})
    digests = results.index.select("path", "digest").drop_nulls()
    tables: dict[AnswerKind, pl.DataFrame] = {
        "corrections": results.read_table("predict", "corrections").select("path", "label"),
        "truth": truth if results.run.truth_file else truth.clear(),
    }
    return {
        kind: table.join(digests, on="path", maintain_order="left").unique("digest", maintain_order=True)
        for kind, table in tables.items()
    }
