"""Principal components of features, and a k-nearest-neighbour graph."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.classifier.scores import MAX_SCORES

EPSILON = 1e-9
PROPAGATION_STEPS = 6


def project_pca(features: Tensor, component_count: int, whitening: float = 0) -> Tensor:
    """Return the `component_count` leading principal components of `features` (N, D), with unit-length rows.

    `whitening` equalises their variances, from 0 (none) to 0.5 (almost full whitening).
    """
    features, component_count = features - features.mean(0), min(component_count, len(features))
    variances, eigenvectors = torch.linalg.eigh((features.T @ features).double())
    variances, eigenvectors = variances[-component_count:].clamp(min=0), eigenvectors[:, -component_count:]
    scales = (variances / (variances.mean() + EPSILON) + 0.3) ** -whitening
    return F.normalize(features @ (eigenvectors * scales).float(), dim=1, eps=1e-4)


class KnnGraph:
    """A symmetrised kNN graph with row-normalised weights. Memory is linear in the number of nodes."""

    def __init__(self, embeddings: Tensor, neighbor_count: int) -> None:
        node_count, neighbor_count = len(embeddings), min(neighbor_count, len(embeddings) - 1)
        nearest = []
        for rows in torch.arange(node_count).split(max(1, MAX_SCORES // node_count)):
            similarity = embeddings[rows] @ embeddings.T
            nearest.append(similarity.scatter_(1, rows[:, None], -2).topk(neighbor_count, dim=1))
        weights = torch.cat([batch.values for batch in nearest]).clamp(min=1e-3).flatten().repeat(2) ** 3
        sources = torch.arange(node_count).repeat_interleave(neighbor_count)
        targets = torch.cat([batch.indices for batch in nearest]).flatten()
        sources, order = torch.cat([sources, targets]).sort(stable=True)
        self._targets = torch.cat([targets, torch.arange(node_count).repeat_interleave(neighbor_count)])[
            order
        ]
        self._offsets = torch.searchsorted(sources, torch.arange(node_count))
        degrees = torch.zeros(node_count).index_add(0, sources, weights[order])
        self._weights = weights[order] / degrees[sources]

    def average_neighbors(self, values: Tensor) -> Tensor:
        return F.embedding_bag(
            self._targets, values, self._offsets, mode="sum", per_sample_weights=self._weights
        )

    def propagate_labels(self, values: Tensor, neighbor_weight: float) -> Tensor:
        """Return `values` (N, C) after label propagation."""
        result = values
        for _ in range(PROPAGATION_STEPS):
            result = values.lerp(self.average_neighbors(result), neighbor_weight)
        return result
