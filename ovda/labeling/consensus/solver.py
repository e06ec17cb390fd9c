"""Mean-field inference in a random field over the images: text, class models, class priors and neighbours."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.labeling.consensus.class_models import (
    compute_leave_one_out_log_likelihood,
    compute_prototype_similarity,
)
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import ConsensusHyperparameters
from ovda.labeling.knn_graph import EPSILON, KnnGraph
from ovda.labeling.neighborhood import Neighborhood

INVERSE_TEMPERATURE = 4.0  # sharpens the responsibilities
PRIOR_SMOOTHING = 0.05  # the fraction of the images that is spread over all classes
REFERENCE_SIZE, MAX_EFFECTIVE_SIZE = 100, 2000
REFERENCE_CLASS_COUNT = 12
REFINEMENT_ITERATIONS = 6
MIN_RESPONSIBILITY = 1e-12  # smaller values give subnormal products, which are slow


@dataclass(frozen=True)
class Solver:
    text_logits: Tensor
    """(N, C)"""
    is_included: Tensor
    """(N,) whether an image may shape the class models. Those of the background class may not."""
    neighborhood: Neighborhood
    hyperparameters: ConsensusHyperparameters

    @cached_property
    def adaptation_weight(self) -> float:
        """In [0, 1]; low if the text's differences between images are noise, as within a single class."""
        return 1 / (
            1 + math.exp(4 - 8 * compute_graph_autocorrelation(self.text_logits, self.neighborhood.graph))
        )

    def infer_logits(self) -> Tensor:
        """Return uncalibrated logits (N, C) without any label."""
        similarity = compute_prototype_similarity(
            self.text_logits, self._compute_responsibilities(self.text_logits), self.neighborhood.embeddings
        )
        logits = (
            self.text_logits + self.adaptation_weight * self.hyperparameters.prototype_weight * similarity
        )
        return self._iterate(
            logits, torch.full((len(logits),), UNLABELED), 1, self.hyperparameters.iteration_count
        )

    def refine_logits(self, logits: Tensor, corrected_labels: Tensor) -> Tensor:
        """Return `logits` (N, C) plus the terms of class models that include the corrected images."""
        return self._iterate(
            logits, corrected_labels, self.hyperparameters.refinement_weight, REFINEMENT_ITERATIONS
        )

    def _iterate(
        self, base_logits: Tensor, corrected_labels: Tensor, weight: float, iteration_count: int
    ) -> Tensor:
        is_corrected, class_count = corrected_labels != UNLABELED, base_logits.shape[1]
        one_hot = F.one_hot(corrected_labels[is_corrected], class_count).float()
        logits, responsibilities = base_logits, self._compute_responsibilities(base_logits)
        for _ in range(iteration_count):
            responsibilities[is_corrected] = one_hot
            logits = base_logits + weight * self._compute_field(responsibilities)
            responsibilities.lerp_(self._compute_responsibilities(logits), 0.5)
        return logits

    def _compute_field(self, responsibilities: Tensor) -> Tensor:
        """Return (N, C): the part of each image's logits that depends on the other images."""
        hyperparameters, (image_count, class_count) = self.hyperparameters, responsibilities.shape
        size_factor = (min(image_count, MAX_EFFECTIVE_SIZE) / REFERENCE_SIZE) ** (
            hyperparameters.size_exponent * self.adaptation_weight
        )
        size_factor *= min(1, REFERENCE_CLASS_COUNT / class_count) ** hyperparameters.class_count_exponent
        log_likelihood = compute_leave_one_out_log_likelihood(self.neighborhood.embeddings, responsibilities)
        priors = responsibilities.sum(0) / self.is_included.sum().clamp(min=1)
        return (
            hyperparameters.gaussian_weight * size_factor * log_likelihood
            + hyperparameters.prior_weight * (priors + PRIOR_SMOOTHING / class_count).log()
            + hyperparameters.neighbor_weight * self.neighborhood.graph.average_neighbors(responsibilities)
        )

    def _compute_responsibilities(self, logits: Tensor) -> Tensor:
        probabilities = (INVERSE_TEMPERATURE * logits).softmax(1).clamp_(min=MIN_RESPONSIBILITY)
        return probabilities.mul_(self.is_included[:, None])


def compute_graph_autocorrelation(logits: Tensor, graph: KnnGraph) -> float:
    """Return the autocorrelation (Moran's I) over `graph` of the class probabilities, without class bias."""
    centered_logits = logits - logits.mean(0)
    probabilities = (2 * centered_logits / (centered_logits.std(correction=0) + EPSILON)).softmax(1)
    centered = probabilities - probabilities.mean(0)
    return float((centered * graph.average_neighbors(centered)).sum() / (centered.square().sum() + EPSILON))
