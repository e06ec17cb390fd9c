"""Proposes groups of look-alikes among a session's unanswered images."""

from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from ovda.datasets.class_names import ClassList
from ovda.evaluation.spot_check import UNANSWERED
from ovda.labeling.groups import propose_groups
from ovda.review.refit import Refitter
from ovda.review.search import ImageSearch


class ImageEmbeddings(NamedTuple):
    image_indexes: pl.Series
    """(M,) rows of the image table."""
    vectors: Tensor
    """(M, d) of unit length."""


def read_embeddings(digests: pl.Series, refitter: Refitter | None, search: ImageSearch) -> ImageEmbeddings:
    """Return the labeler's features of the images with `digests`, or else the model's own."""
    if refitter is None:
        indexes, features = search.read_features()
        return ImageEmbeddings(pl.Series(indexes), torch.from_numpy(features))
    # The source may have gained images since the run.
    rows = refitter.digests.to_frame().with_row_index("row")
    rows = rows.join(digests.to_frame().with_row_index("image"), on="digest", maintain_order="left")
    return ImageEmbeddings(rows["image"], refitter.compute_embeddings(rows["row"].to_list()))


def propose_image_groups(
    table: pl.DataFrame, classes: ClassList, embeddings: ImageEmbeddings, skipped_images: list[int]
) -> list[tuple[list[int], str]]:
    """Return the image indexes and the proposed class of each group. `table` is from `index_images`."""
    rows, names = table[embeddings.image_indexes], classes.with_background().names
    correction, label, confidence = pl.col("corrections_answer"), pl.col("label"), pl.col("confidence")
    is_corrected = correction != UNANSWERED
    top_classes = rows.select(
        pl.when(is_corrected).then(correction).otherwise(label),
        pl.when(pl.col("runner_up") == UNANSWERED).then(label).otherwise("runner_up").alias("runner_up"),
    )
    # The table of final labels lacks the runner-up's probability, so its upper bound stands in.
    upper_bound = pl.min_horizontal(confidence, 1 - confidence)
    probabilities = rows.select(confidence, pl.col("runner_up_confidence").fill_null(upper_bound))
    is_excluded = rows.select(is_corrected | pl.col("image").is_in(skipped_images)).to_series()
    groups = propose_groups(
        embeddings.vectors, top_classes.to_torch(), probabilities.to_torch(), is_excluded.to_torch()
    )
    return [(rows["image"].gather(group.rows).to_list(), names[group.label]) for group in groups]
