"""Combines the teachers' image-text logits, with weights that are estimated without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ovda.labeling.hyperparameters import ConsensusHyperparameters
from ovda.labeling.knn_graph import EPSILON, KnnGraph

MAX_INFORMATION_CLASSES = 256  # bounds the joint distribution, which has a cell for each pair of classes


class Teacher(NamedTuple):
    """One model with one wording of the classes."""

    features: Tensor
    """(N, D) unit-length image features."""
    class_weights: Tensor
    """(C, D) text embeddings times the logit scale."""

    def compute_logits(self) -> Tensor:
        return self.features @ self.class_weights.T


def impute_features(features: Tensor, is_observed: Tensor, predictors: Tensor) -> Tensor:
    """Return (N, D): `features` where `is_observed` (N,), elsewhere ridge estimates from `predictors`."""
    predictors, mean = predictors - predictors[is_observed].mean(0), features.mean(0)
    gram = predictors[is_observed].T @ predictors[is_observed] + 0.5 * torch.eye(predictors.shape[1])
    estimates = mean + predictors @ torch.linalg.solve(gram, predictors[is_observed].T @ (features - mean))
    return estimates.index_put((is_observed,), features)


def compute_neighbor_information(logits: Tensor, graph: KnnGraph) -> Tensor:
    """Return the mutual information, in nats, between the classes of an image and of its neighbour.

    It is high if `logits` (N, C) are confident, use several classes, and agree between similar images. This
    is the objective of invariant information clustering (arXiv 1807.06653).
    """
    probabilities = logits.softmax(1)
    frequent_classes = probabilities.sum(0).argsort(descending=True)[:MAX_INFORMATION_CLASSES]
    probabilities = probabilities[:, frequent_classes]
    joint = (probabilities.T @ graph.average_neighbors(probabilities)).double() + EPSILON
    joint = (joint + joint.T) / (2 * joint.sum())
    marginal = joint.sum(1)
    return (joint * (joint / marginal.outer(marginal)).log()).sum().clamp(min=0).float()


def compute_teacher_weights(
    teacher_logits: Sequence[Tensor], graph: KnnGraph, hyperparameters: ConsensusHyperparameters
) -> Tensor:
    """Return weights (T,) that sum to 1. Where no teacher is informative, the first has all the weight."""
    information = torch.stack([compute_neighbor_information(logits, graph) for logits in teacher_logits])
    information[0] += hyperparameters.information_margin
    weights = (information / information.max()) ** hyperparameters.information_exponent
    weights[1:] *= hyperparameters.alternative_prior
    return weights / weights.sum()


def combine_teacher_logits(
    teacher_logits: Sequence[Tensor], graph: KnnGraph, hyperparameters: ConsensusHyperparameters
) -> Tensor:
    """Return the weighted mean (N, C) of `teacher_logits`, with rows that sum to 0."""
    weights = compute_teacher_weights(teacher_logits, graph, hyperparameters)
    logits = torch.tensordot(weights, torch.stack(list(teacher_logits)), 1)
    return logits - logits.mean(1, keepdim=True)
