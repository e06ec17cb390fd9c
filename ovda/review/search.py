"""Ranks a run's images by similarity to a phrase, to an image, or to each other."""

from functools import cached_property
from threading import Lock, RLock
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ovda.errors import InputError
from ovda.runs.results import Results
from ovda.store.features import Features, Matrix
from ovda.web.previews import read_model_spec

if TYPE_CHECKING:
    from ovda.encoders.text import TextTower

PROJECTED_DIMENSIONS, MAX_PCA_ROWS, LEAF_SIZE = 24, 4000, 8

model_lock = RLock()
"""Held while a model may load, so that two threads do not load a copy each."""


class ImageSearch:
    def __init__(self, results: Results, digests: pl.Series) -> None:
        self._results, self._digests, self._lock = results, digests, Lock()

    def read_features(self) -> tuple[NDArray[np.int64], Matrix]:
        """Return the indexes (M,) of the images that the run's model encoded, and their features (M, D)."""
        with self._lock:
            return self._features

    def load_text_tower(self) -> TextTower:
        with model_lock:
            return self._text_tower

    def rank_by_phrase(self, phrase: str) -> list[int]:
        return self._rank_by_vector(self.load_text_tower().encode([phrase])[0].numpy())

    def rank_by_image(self, image_index: int) -> list[int]:
        indexes, features = self.read_features()
        if not (is_query := indexes == image_index).any():
            raise InputError("This run has no features of that image. Choose one that it labelled.")
        return self._rank_by_vector(features[is_query.argmax()])

    @cached_property
    def similarity_order(self) -> list[int]:
        indexes, features = self.read_features()
        return self._append_unranked(indexes[order_by_similarity(features)])

    def _rank_by_vector(self, vector: Matrix) -> list[int]:
        indexes, features = self.read_features()
        return self._append_unranked(indexes[np.argsort(-(features @ vector))])

    def _append_unranked(self, ranking: NDArray[np.int64]) -> list[int]:
        return [*ranking.tolist(), *np.setdiff1d(np.arange(len(self._digests)), ranking).tolist()]

    @cached_property
    def _features(self) -> tuple[NDArray[np.int64], Matrix]:
        store, step = self._results.store, self._results.get_artifact("encode-images")
        # A run's record omits the list of parts.
        if (artifact := store.read_artifact(step.stage, step.key)) is None:
            raise InputError("The store has no record of this run's features. Run `ovda adapt` again.")
        features = Features.from_artifact(store, artifact)
        digests = features.filter_available(self._digests)
        indexes = {digest: index for index, digest in enumerate(self._digests)}
        return np.array([indexes[digest] for digest in digests]), features.read(digests)

    @cached_property
    def _text_tower(self) -> TextTower:
        import torch

        from ovda.encoders.encoder import load_pinned_encoder

        return load_pinned_encoder(read_model_spec(self._results), torch.device("cpu")).text_tower


def order_by_similarity(features: Matrix) -> NDArray[np.int64]:
    """Return an order (N,) of `features` (N, D) in which neighbours are similar: the leaves of a PCA tree."""
    points = features @ _compute_principal_axes(features[:MAX_PCA_ROWS])[:, :PROJECTED_DIMENSIONS]
    leaves, pending = [], [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        positions = points[rows] @ _compute_principal_axes(points[rows])[:, 0]
        is_low = positions < positions.mean()
        if len(rows) <= LEAF_SIZE or is_low.all() or not is_low.any():
            leaves.append(rows[np.argsort(positions)])
        else:
            pending += [rows[~is_low], rows[is_low]]
    return np.concatenate(leaves)


def _compute_principal_axes(points: Matrix) -> Matrix:
    """Return the eigenvectors (D, D) of the covariance as columns, by descending variance."""
    centered = points - points.mean(0)
    return np.linalg.eigh(centered.T @ centered).eigenvectors[:, ::-1].copy()
