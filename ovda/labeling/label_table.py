"""Converts between the tensors that labelers compute and the pseudo-label table."""

from collections.abc import Callable, Sequence

import polars as pl
import torch
from torch import Tensor

from ovda.labeling.corrections import UNLABELED
from ovda.labeling.labeler import LabelingData
from ovda.labeling.selection import rank_within_class


def get_corrected_labels(data: LabelingData, digests: Sequence[str]) -> Tensor:
    """Return (N,): the corrected class index for each of `digests`, or `UNLABELED`."""
    class_indexes = {name: index for index, name in enumerate(data.class_names)}
    corrected = {digest: class_indexes[label] for digest, label in data.corrections.rows()}
    return torch.tensor([corrected.get(digest, UNLABELED) for digest in digests], dtype=torch.long)


def build_label_table(
    data: LabelingData,
    classes: Tensor,
    probabilities: Tensor,
    select_rows: Callable[[Tensor, Tensor], Tensor],
    extra_columns: pl.DataFrame,
) -> pl.DataFrame:
    """Return a row for each path, from each distinct image's top two `classes` and `probabilities` (N, 2).

    `select_rows` maps within-class ranks and confidences to a mask. `extra_columns` has `known` and `digest`.
    """
    class_names, labels, confidence = pl.Series(data.class_names), classes[:, 0], probabilities[:, 0]
    ranks = rank_within_class(labels, confidence)
    columns = {
        "label": class_names.gather(labels.numpy()),
        "confidence": confidence.numpy(),
        "selected": select_rows(ranks, confidence).numpy(),
        "rank": ranks.numpy(),
        "runner_up": class_names.gather(classes[:, 1].numpy()),
        "runner_up_confidence": probabilities[:, 1].numpy(),
    }
    table = (
        pl.DataFrame(columns)
        .hstack(extra_columns)
        .with_columns(selected=pl.col("selected") | pl.col("known"))
    )
    return data.images.join(table, on="digest", maintain_order="left")
