"""The label source of the supervised baselines: a few true labels of each class."""

from typing import Literal

import polars as pl
from pydantic import PositiveInt

from ovda.io.hashing import compute_cache_key
from ovda.labeling.label_file import merge_corrections
from ovda.labeling.labeler import LabelerInput, LabelingData, PseudoLabeler, PseudoLabels


class FewShotLabeler(PseudoLabeler):
    inputs = frozenset({LabelerInput.TRUE_LABELS, LabelerInput.SEED})

    k: PositiveInt | Literal["all"] = 16
    """The number of true labels drawn for each class."""

    def assign_labels(self, data: LabelingData) -> PseudoLabels:
        assert data.given_labels is not None
        assert data.seed is not None
        return merge_corrections(data, sample_few_shot(data.images, data.given_labels, self.k, data.seed))


def sample_few_shot(
    images: pl.DataFrame, truth: pl.DataFrame, k: int | Literal["all"], seed: int
) -> pl.DataFrame:
    """Return `path`, `label` and `selected` of `k` images per class.

    The sample for a smaller `k` is a subset. An image whose copies have different labels is never sampled.
    """
    labeled = images.join(truth, on="path", maintain_order="left")
    labeled = labeled.filter(pl.col("label").n_unique().over("digest") == 1)
    sample_keys = pl.Series(
        [compute_cache_key(seed, digest) for digest in labeled["digest"]], dtype=pl.String
    )
    rank = pl.col("sample_key").rank("dense").over("label")
    sampled = labeled.with_columns(sample_key=sample_keys).filter(pl.lit(True) if k == "all" else rank <= k)
    return sampled.select("path", "label", selected=pl.lit(True))
