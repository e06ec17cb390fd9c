"""Selects the images that the report shows. The count of thumbnails is bounded for any data set size."""

from typing import NamedTuple

import polars as pl

from ovda.evaluation.spot_check import UNANSWERED
from ovda.web.page_state import select_spot_checks

QUEUE_SIZE, SPOT_CHECK_SIZE, EXAMPLE_COUNT = 200, 100, 60
MAX_GALLERY_SIZE, MAX_EXTREME_COUNT, MAX_ANSWER_THUMBNAILS = 4000, 6, 1000

# The lowest digests are sampled elsewhere, so an independent sample must sort by other digits.
SAMPLE_KEY = pl.col("digest").str.slice(16)
IS_CORRECTED = pl.col("corrections_answer") != UNANSWERED
EXAMPLE_CONDITIONS = (
    pl.col("label") != pl.col("zero_shot_label"),
    (pl.col("truth") != UNANSWERED) & (pl.col("truth") != pl.col("label")),
    pl.col("fits_no_class"),
)


class ImageSelection(NamedTuple):
    """Lists of digests."""

    queue: list[str]
    spot_checks: list[str]
    with_thumbnail: set[str]
    included: set[str]
    """Also every answered image, so that each answer can be found and is saved again."""


def select_report_images(table: pl.DataFrame) -> ImageSelection:
    """`table` is from `index_images`."""
    uncorrected = table.filter(~IS_CORRECTED).sort(SAMPLE_KEY)
    queue = uncorrected.filter("is_adapted" if table["is_adapted"].any() else "is_labelled")
    queue = queue.sort("review", "confidence", "digest", nulls_last=True).head(QUEUE_SIZE)
    spot_checks, labelled = select_spot_checks(table, SPOT_CHECK_SIZE), uncorrected.filter("is_labelled")
    answered = table.filter(IS_CORRECTED | (pl.col("truth_answer") != UNANSWERED))
    samples = [
        queue,
        spot_checks,
        _select_confidence_extremes(labelled),
        answered.head(MAX_ANSWER_THUMBNAILS),
        *(labelled.filter(condition).head(EXAMPLE_COUNT) for condition in EXAMPLE_CONDITIONS),
    ]
    with_thumbnail = {digest for sample in samples for digest in sample["digest"]}
    return ImageSelection(
        queue["digest"].to_list(),
        spot_checks["digest"].to_list(),
        with_thumbnail,
        with_thumbnail.union(answered["digest"]),
    )


def _select_confidence_extremes(images: pl.DataFrame) -> pl.DataFrame:
    """Return each class's most and least confident images."""
    class_count = max(1, images["label"].n_unique())
    count = max(1, min(MAX_EXTREME_COUNT, MAX_GALLERY_SIZE // (2 * class_count)))
    rank = pl.col("confidence").rank("ordinal").over("label")
    return images.filter((rank <= count) | (rank > pl.len().over("label") - count))
