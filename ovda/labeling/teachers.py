"""Labelers that give each image the class with the teachers' highest mean probability (UPL and UPL*)."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Literal

import polars as pl
from pydantic import PositiveInt

from ovda.config import Fraction
from ovda.labeling.labeler import (
    LabelerInput,
    LabelingData,
    PseudoLabeler,
    PseudoLabels,
    format_unselected_classes,
)

if TYPE_CHECKING:
    from torch import Tensor


class TeacherLabeler(PseudoLabeler):
    inputs = frozenset({LabelerInput.TEACHERS})

    @abstractmethod
    def select_rows(self, ranks: Tensor, confidence: Tensor) -> Tensor:
        """Return the mask (N,) of images to train on. `ranks` start at 1 within each predicted class."""

    def assign_labels(self, data: LabelingData) -> PseudoLabels:
        import torch

        from ovda.classifier.scores import rank_classes
        from ovda.labeling.corrections import UNLABELED, apply_corrections
        from ovda.labeling.label_table import build_label_table, get_corrected_labels
        from ovda.labeling.neighborhood import concatenate_centered
        from ovda.labeling.query_order import REVIEW_POOL_SIZE, compute_pool_similarity, compute_query_order

        digests = data.images["digest"].to_list()
        for teacher in data.teachers.values():
            digests = teacher.features.filter_available(digests)
        features = [torch.from_numpy(teacher.features.read(digests)) for teacher in data.teachers.values()]
        scorers = [teacher.classifier.scorer for teacher in data.teachers.values()]
        ranking = rank_classes(features, scorers, top_k=2)
        corrected_labels = get_corrected_labels(data, digests)
        classes, probabilities = apply_corrections(ranking.classes, ranking.probabilities, corrected_labels)

        similarity = compute_pool_similarity(concatenate_centered([features[0][:REVIEW_POOL_SIZE]]))
        review_ranks = compute_query_order(probabilities, corrected_labels != UNLABELED, similarity)
        columns = {
            f"vote_{name}": pl.Series(data.class_names).gather(votes.numpy())
            for name, votes in zip(data.teachers, ranking.votes.T, strict=True)
        } | {
            "review": review_ranks.numpy(),
            "known": (corrected_labels != UNLABELED).numpy(),
            "digest": digests,
        }
        table = build_label_table(data, classes, probabilities, self.select_rows, pl.DataFrame(columns))
        return PseudoLabels(table, notice=format_unselected_classes(table, data.class_names))


class TopKLabeler(TeacherLabeler):
    """Selects the `k` most confident images of each predicted class. A class may get none."""

    k: PositiveInt | Literal["all"] = 16
    """The number of images of each class that are trained on, or `all`."""

    def select_rows(self, ranks: Tensor, confidence: Tensor) -> Tensor:
        return ranks > 0 if self.k == "all" else ranks <= self.k


class ThresholdLabeler(TeacherLabeler):
    threshold: Fraction = 0.9
    """The confidence above which an image is trained on."""

    def select_rows(self, ranks: Tensor, confidence: Tensor) -> Tensor:
        return confidence > self.threshold


class SelectAllLabeler(TeacherLabeler):
    def select_rows(self, ranks: Tensor, confidence: Tensor) -> Tensor:
        return ranks > 0
