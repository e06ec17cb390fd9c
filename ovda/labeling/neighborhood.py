"""The similarity structure of a data set."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.labeling.hyperparameters import ConsensusHyperparameters
from ovda.labeling.knn_graph import KnnGraph, project_pca


class Neighborhood:
    def __init__(self, encoder_features: Sequence[Tensor], hyperparameters: ConsensusHyperparameters) -> None:
        """`encoder_features` has one matrix (N, D) for each encoder. All get the same weight."""
        self.encoder_features = encoder_features
        components = [
            project_pca(features, hyperparameters.component_count, hyperparameters.whitening)
            for features in encoder_features
        ]
        self.embeddings = torch.cat(components, 1) / len(components) ** 0.5
        """(N, d) with unit length: the joint space."""
        self.graph = KnnGraph(self.embeddings, hyperparameters.neighbor_count)

    @cached_property
    def centered_features(self) -> Tensor:
        return concatenate_centered(self.encoder_features)


def concatenate_centered(encoder_features: Sequence[Tensor]) -> Tensor:
    """Return (N, sum of D) with unit length: each encoder's features minus their mean, normalised."""
    centered = [F.normalize(features - features.mean(0), dim=1, eps=1e-4) for features in encoder_features]
    return torch.cat(centered, 1) / len(centered) ** 0.5
