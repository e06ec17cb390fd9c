"""Labels any number of images, with a head that is distilled from the solution on a bounded sample."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ovda.classifier.outliers import OutlierModel
from ovda.classifier.scores import ROW_BATCH_SIZE, rank_classes
from ovda.labeling.consensus.ood import Vocabulary
from ovda.labeling.consensus.sample import Sample
from ovda.labeling.consensus.text_logits import Teacher, impute_features
from ovda.labeling.corrections import UNLABELED, apply_corrections
from ovda.labeling.hyperparameters import DEFAULT_HYPERPARAMETERS, HEAD_L2_PENALTY, ConsensusHyperparameters
from ovda.labeling.knn_graph import project_pca
from ovda.labeling.linear import RidgeRegression, fit_ridge_head
from ovda.labeling.neighborhood import Neighborhood
from ovda.labeling.query_order import compute_pool_similarity, compute_query_order

MAX_SAMPLE_SIZE = 20_000
MAX_SAMPLE_LOGITS = 20_000_000  # limits the sample when there are many classes
IMPUTATION_COMPONENTS = 192


class AuxiliaryTeacher(NamedTuple):
    rows: Tensor
    """The ascending row indexes of the images that `teacher` encoded."""
    teacher: Teacher


class ImageSet(NamedTuple):
    """Rows are sorted by digest, so any prefix is a uniform random sample."""

    size: int
    read_features: Callable[[Tensor], Tensor]
    """Maps ascending row indexes to the model's features, followed by any vision-only features."""
    wordings: Sequence[Tensor]
    """Each (C, d): the model's text embeddings times its logit scale. The first is of the run's prompts."""
    vocabulary: Vocabulary
    auxiliary_teachers: Sequence[AuxiliaryTeacher] = ()
    background_index: int | None = None

    def iter_features(self) -> Iterator[Tensor]:
        return map(self.read_features, torch.arange(self.size).split(ROW_BATCH_SIZE))


class ConsensusResult(NamedTuple):
    classes: Tensor
    probabilities: Tensor
    """Both (N, 2): the label and the runner-up."""
    review_ranks: Tensor
    """(N,) 1-based, from `compute_query_order`."""
    fit_outliers: Callable[[], OutlierModel]
    """Deferred, because it takes longer than the rest of a refit and the review needs it only once."""
    adaptation_weight: float
    sample_rows: Tensor
    sample_logits: Tensor
    """The indexes (M,) of the rows that were labelled transductively, and their logits (M, C)."""


def compute_sample_size(class_count: int) -> int:
    return min(MAX_SAMPLE_SIZE, MAX_SAMPLE_LOGITS // class_count)


class ConsensusModel:
    """Keeps the unsupervised solution, so that further corrections take a fraction of a second."""

    def __init__(
        self, images: ImageSet, hyperparameters: ConsensusHyperparameters = DEFAULT_HYPERPARAMETERS
    ) -> None:
        self.images, self._hyperparameters = images, hyperparameters
        self._rows = torch.empty(0, dtype=torch.long)

    def fit_corrections(self, corrected_labels: Tensor) -> ConsensusResult:
        """`corrected_labels` (N,) holds a class index or `UNLABELED`."""
        is_corrected, class_weights = corrected_labels != UNLABELED, self.images.wordings[0]
        is_sampled = (torch.arange(self.images.size) < compute_sample_size(len(class_weights))) | is_corrected
        if not (rows := is_sampled.nonzero()[:, 0]).equal(self._rows):
            self._solve_sample(rows)
        logits, outlier_log_odds = self._sample.fit_corrections(corrected_labels[rows])
        head = fit_ridge_head(self._regression, logits, class_weights)
        batches = [self._regression.features] if is_sampled.all() else self.images.iter_features()
        rankings = [rank_classes([features], [head], top_k=2) for features in batches]
        classes, probabilities, _ = map(torch.cat, zip(*rankings, strict=True))
        classes, probabilities = apply_corrections(classes, probabilities, corrected_labels)
        return ConsensusResult(
            classes,
            probabilities,
            compute_query_order(probabilities, is_corrected, self._pool_similarity),
            partial(self._sample.fit_outlier_model, outlier_log_odds),
            self._sample.solver.adaptation_weight,
            rows,
            logits,
        )

    def _solve_sample(self, rows: Tensor) -> None:
        images, features = self.images, self.images.read_features(rows)
        parts = features.tensor_split([images.wordings[0].shape[1]], dim=1)
        encoder_features = [part for part in parts if part.numel()]
        teachers = [Teacher(encoder_features[0], class_weights) for class_weights in images.wordings]
        for teacher_rows, (teacher_features, class_weights) in images.auxiliary_teachers:
            if (is_observed := torch.isin(rows, teacher_rows)).any():
                teacher_features = teacher_features[torch.isin(teacher_rows, rows)]
                if not is_observed.all():
                    predictors = [project_pca(part, IMPUTATION_COMPONENTS) for part in encoder_features]
                    teacher_features = impute_features(
                        teacher_features, is_observed, torch.cat(predictors, 1)
                    )
                teachers.append(Teacher(teacher_features, class_weights))
        neighborhood = Neighborhood(encoder_features, self._hyperparameters)
        self._sample = Sample(
            teachers, images.vocabulary, images.background_index, neighborhood, self._hyperparameters
        )
        self._regression = RidgeRegression(features, HEAD_L2_PENALTY)
        self._pool_similarity = compute_pool_similarity(
            neighborhood.centered_features[: compute_sample_size(len(images.wordings[0]))]
        )
        self._rows = rows
