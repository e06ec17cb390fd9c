"""Converts an image table to the state of scripts/store.js, which has images and classes by index."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ovda.datasets.class_names import ClassList
from ovda.evaluation.spot_check import UNANSWERED, order_spot_checks
from ovda.labeling.doubt import IS_DOUBTFUL
from ovda.runs.records import Run
from ovda.web.image_table import ANSWER_KINDS, AnswerKind

LABEL_COLUMNS = ("label", "runner_up", "zero_shot_label", "truth")


def describe_run(run: Run) -> dict[str, str]:
    return {"title": run.dataset, "subtitle": f"{run.method_title} with {run.model}", "runId": run.id}


def index_images(
    images: pl.DataFrame, classes: ClassList, answers: Mapping[AnswerKind, pl.DataFrame]
) -> pl.DataFrame:
    """Return `images` with a row index `image`, a column `KIND_answer`, and class indexes for names.

    The indexes refer to `classes.with_background()`. A missing label is `UNANSWERED`.
    """
    table, classes = images.with_row_index("image"), classes.with_background()
    for kind, rows in answers.items():
        answer_column = rows.select("digest", pl.col("label").alias(f"{kind}_answer"))
        table = table.join(answer_column, on="digest", how="left", maintain_order="left")
    columns = [*LABEL_COLUMNS, *(f"{kind}_answer" for kind in answers)]
    table = table.with_columns(convert_to_class_indexes(table[column], classes) for column in columns)
    # A label may name a class whose addition was undone, until the next refit.
    return table.with_columns(pl.col("label").replace(UNANSWERED, _get_none_label(classes)))


def convert_to_class_indexes(names: pl.Series, classes: ClassList) -> pl.Series:
    class_indexes: dict[str | None, int] = {name: index for index, name in enumerate(classes.names)}
    indexes = {
        name: class_indexes.get(classes.find(name), UNANSWERED) for name in names.drop_nulls().unique()
    }
    return names.replace_strict(indexes, default=UNANSWERED, return_dtype=pl.Int64)


def select_scored_images(table: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of an `index_images` table that `adapt --truth` would score."""
    return table.filter("is_labelled", pl.col("corrections_answer") == UNANSWERED)


def select_spot_checks(table: pl.DataFrame, count: int) -> pl.DataFrame:
    """Return the next `count` unanswered rows of an `index_images` table, in spot-check order."""
    scored = select_scored_images(table).select("image", "label", "confidence", "truth_answer", "digest")
    if scored.is_empty():
        return scored
    order = order_spot_checks(scored["label"].to_numpy(), scored["confidence"].to_numpy())
    return scored[order].filter(pl.col("truth_answer") == UNANSWERED).head(count)


def build_page_state(table: pl.DataFrame, classes: ClassList) -> dict[str, Any]:
    """Return the fields that both pages have. `table` is from `index_images`, or a subset of its rows."""
    classes, table = classes.with_background(), table.drop("image").with_row_index("image")
    return {
        "classes": [
            {"name": name, "wording": wording}
            for name, wording in zip(classes.names, classes.prompt_names, strict=True)
        ],
        "noneLabel": _get_none_label(classes),
        "labels": table["label"].to_list(),
        "runnerUps": table["runner_up"].to_list(),
        "confidences": (100 * table["confidence"]).cast(pl.Int32).to_list(),
        "zeroShotLabels": table["zero_shot_label"].to_list(),
        "trueLabels": table["truth"].to_list(),
        "outliers": table.filter("fits_no_class")["image"].to_list(),
        "doubtful": table.drop("known").filter(IS_DOUBTFUL)["image"].to_list(),
        "answers": {
            kind: table.select("image", label=f"{kind}_answer").filter(pl.col("label") != UNANSWERED).rows()
            for kind in ANSWER_KINDS
        },
        "previousLabels": [],
    }


def _get_none_label(classes: ClassList) -> int:
    assert classes.background is not None
    return classes.names.index(classes.background)
