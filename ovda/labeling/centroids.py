"""Labels from class centroids. `features` (N, D) and `class_embeddings` (C, D) have unit length."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.classifier.scores import MAX_SCORES


def sum_by_class(views: Iterable[Tensor], class_embeddings: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sum (C, D) of the features in `views` that each class wins, and whether it wins any.

    Normalised, the sums are PEST's image centroids (Eq. 5).
    """
    sums, counts = torch.zeros_like(class_embeddings), class_embeddings.new_zeros(len(class_embeddings))
    for features in views:
        for chunk in features.split(max(1, MAX_SCORES // len(class_embeddings))):
            rows = chunk.to(class_embeddings.device)
            # A matrix product, because scatter-add is not deterministic on a GPU.
            assignments = F.one_hot((rows @ class_embeddings.T).argmax(1), len(sums)).to(rows.dtype)
            sums, counts = sums + assignments.T @ rows, counts + assignments.sum(0)
    return sums, counts > 0


def initialize_centroids(views: Iterable[Tensor], class_embeddings: Tensor) -> Tensor:
    """Return unit centroids (C, D). An empty class gets the global mean, so it can be assigned later."""
    sums, is_present = sum_by_class(views, class_embeddings)
    return F.normalize(torch.where(is_present[:, None], sums, sums.sum(0)), dim=1)


def update_centroids_ema(
    centroids: Tensor, views: Iterable[Tensor], class_embeddings: Tensor, momentum: float
) -> Tensor:
    """Return the centroids' exponential moving average (PEST, Eq. 6). An empty class is not updated."""
    sums, is_present = sum_by_class(views, class_embeddings)
    updated = momentum * centroids + (1 - momentum) * F.normalize(sums, dim=1)
    return torch.where(is_present[:, None], updated, centroids)


def predict_fused_labels(features: Tensor, class_embeddings: Tensor, centroids: Tensor) -> Tensor:
    """Return labels (N,) by the product of text and centroid cosines (PEST, Eq. 7).

    The product of two negative cosines is negated, because it would otherwise be a high score.
    """
    text_cosines, centroid_cosines = features @ class_embeddings.T, features @ centroids.T
    both_negative = (text_cosines < 0) & (centroid_cosines < 0)
    return (torch.where(both_negative, -1, 1) * text_cosines * centroid_cosines).argmax(1)


def predict_nearest_centroid(features: Tensor, probabilities: Tensor) -> Tensor:
    """Return SHOT's nearest-centroid labels (N,).

    The centroids are weighted first by `probabilities` (N, C), then by the resulting hard labels.
    """
    weights = probabilities
    for _ in range(2):
        is_predicted = weights.argmax(1).bincount(minlength=weights.shape[1]) > 0
        cosines = features @ F.normalize(weights.T @ features, dim=1).T
        labels = cosines.masked_fill_(~is_predicted, -torch.inf).argmax(1)
        weights = torch.zeros_like(weights).scatter_(1, labels[:, None], 1)
    return labels
