"""Detects label collapse onto a few classes, without true labels."""

import torch
from torch import Tensor

MIN_DIVERSITY_RATIO = 0.4


def compute_effective_class_count(labels: Tensor) -> float:
    """Return the perplexity of the distribution of `labels`."""
    return float(torch.special.entr(labels.bincount() / len(labels)).sum().exp())


def has_collapsed(labels: Tensor, initial_labels: Tensor) -> bool:
    """Return whether `labels` have lost most of the diversity of the same images' `initial_labels`.

    The test is relative because a data set may contain only some of the classes. Diversity is the effective
    class count minus its minimum of 1, so that the test also works for two classes.
    """
    initial_diversity = compute_effective_class_count(initial_labels) - 1
    return compute_effective_class_count(labels) - 1 < MIN_DIVERSITY_RATIO * initial_diversity
