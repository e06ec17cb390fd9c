"""Learns from corrections, by logistic regression on top of the unsupervised logits."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import ConsensusHyperparameters
from ovda.labeling.linear import fit_residual_probe
from ovda.labeling.neighborhood import Neighborhood

BIAS_VARIANCE = 30.0
ANCHOR_COUNT, MIN_PLAUSIBILITY = 300, 0.1


class Probe:
    def __init__(self, neighborhood: Neighborhood, hyperparameters: ConsensusHyperparameters) -> None:
        # Smoothing over the graph carries an answer to its whole cluster. The raw features separate the
        # images within a cluster, once there are many answers.
        smoothed = neighborhood.graph.propagate_labels(
            neighborhood.embeddings, hyperparameters.embedding_smoothing
        )
        variance, raw_weight = hyperparameters.probe_variance, hyperparameters.raw_feature_weight
        self.features = torch.cat(
            [
                (variance * (1 - raw_weight)) ** 0.5 * F.normalize(smoothed, dim=1, eps=1e-4),
                (variance * raw_weight) ** 0.5 * neighborhood.centered_features,
                torch.full((len(smoothed), 1), BIAS_VARIANCE**0.5),
            ],
            1,
        )

    def correct_logits(self, logits: Tensor, labels: Tensor, anchor_weight: float = 0) -> Tensor:
        """Return `logits` (N, C) plus the offsets that are fitted to `labels` (N,).

        A sample of the other rows, with a total weight of `anchor_weight` labels, keeps its probabilities.
        Otherwise a user who corrects only the exceptions would rename their whole cluster. The weight
        falls if `logits` all but exclude the given labels, which suggests that the names are wrong.
        """
        is_labeled = labels != UNLABELED
        plausibility = float(logits[is_labeled].softmax(1).gather(1, labels[is_labeled, None]).mean())
        anchor_weight *= min(1, plausibility / MIN_PLAUSIBILITY) ** 2
        anchors = (~is_labeled).nonzero()[:ANCHOR_COUNT, 0]
        rows = torch.cat([is_labeled.nonzero()[:, 0], anchors])
        targets = [
            F.one_hot(labels[is_labeled], logits.shape[1]),
            logits[anchors].softmax(1) * anchor_weight / max(len(anchors), 1),
        ]
        return logits + self.features @ fit_residual_probe(
            logits[rows], self.features[rows], torch.cat(targets)
        )
