"""Confidence ranks and thresholds for selecting the pseudo-labels to train on."""

import torch
from torch import Tensor


def rank_within_class(labels: Tensor, confidence: Tensor) -> Tensor:
    """Return each image's 1-based rank (N,) by descending `confidence` within its label. Ties are stable."""
    order = confidence.argsort(descending=True, stable=True)
    order = order[labels[order].argsort(stable=True)]
    sorted_labels = labels[order]
    ranks = torch.empty_like(labels)
    class_offsets = torch.searchsorted(sorted_labels, sorted_labels)
    ranks[order] = torch.arange(1, len(labels) + 1, device=labels.device) - class_offsets
    return ranks


def compute_class_thresholds(probabilities: Tensor, portion: float) -> Tensor:
    """Return (C,): the confidence that `portion` of each class's images reach, and at least one (CBST).

    The threshold of a class with no predicted image is 1.
    """
    confidence, labels = probabilities.max(1)
    class_sizes = labels.bincount(minlength=probabilities.shape[1])
    cutoff_ranks = (portion * class_sizes.cpu().double() + 1e-9).long().clamp(min=1).to(labels.device)
    at_threshold = rank_within_class(labels, confidence) == cutoff_ranks[labels]
    return confidence.new_ones(len(class_sizes)).index_put((labels[at_threshold],), confidence[at_threshold])
