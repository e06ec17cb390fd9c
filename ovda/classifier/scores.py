"""Class probabilities from unit-length features, alone and as an ensemble."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.classifier.serialization import Combine

MAX_SCORES = 2**24  # bounds the size of a score matrix, whatever the image and class counts
ROW_BATCH_SIZE = 2**15  # feature rows per batch, when a whole data set is labelled
ADAPTER_BATCH_SIZE = 256  # an adapter may compare each row with every training image


class Scorer(NamedTuple):
    class_features: Tensor
    """(P, C, D): one set for each prompt of an ensemble."""
    logit_scale: float
    combine: Combine = "mean"
    logit_function: Callable[[Tensor], Tensor] | None = None
    """Maps features (N, D) to logits (N, C), replacing their product with `class_features`."""


class Ranking(NamedTuple):
    classes: Tensor
    """(N, top_k) each image's most probable classes, best first."""
    probabilities: Tensor
    """(N, top_k)"""
    votes: Tensor
    """(N, scorers) each scorer's top class."""


def compute_probabilities(features: Tensor, scorer: Scorer) -> Tensor:
    """Return (N, C): softmax(s z W) of `features` (N, D), combined over the prompts (UPL, Eq. 1 and 4)."""
    if scorer.logit_function:
        return scorer.logit_function(features).softmax(1)
    probabilities = (scorer.logit_scale * features @ scorer.class_features.mT).softmax(-1)
    if scorer.combine == "weighted":
        confidence = probabilities.amax(2, keepdim=True)
        return (confidence * probabilities).sum(0) / confidence.sum(0)
    if scorer.combine == "vote":
        # The mean casts one more vote, split among the classes: it breaks ties and overturns no majority.
        votes = torch.zeros_like(probabilities).scatter_(2, probabilities.argmax(2, keepdim=True), 1).sum(0)
        return (votes + probabilities.mean(0)) / (len(probabilities) + 1)
    return probabilities.mean(0)


def rank_classes(scorer_features: Sequence[Tensor], scorers: Sequence[Scorer], top_k: int) -> Ranking:
    """Return the `top` classes by the scorers' mean probability, as in UPL*.

    `scorer_features` holds one matrix (N, D) for each scorer, all of the same images.
    """
    top_k = min(top_k, scorers[0].class_features.shape[1])
    batch_size = max(1, MAX_SCORES // sum(scorer.class_features[..., 0].numel() for scorer in scorers))
    if any(scorer.logit_function for scorer in scorers):
        batch_size = min(batch_size, ADAPTER_BATCH_SIZE)
    batch_rankings = []
    for batch in zip(*(features.split(batch_size) for features in scorer_features), strict=True):
        probabilities = torch.stack(
            [compute_probabilities(*pair) for pair in zip(batch, scorers, strict=True)], 1
        )
        best = probabilities.mean(1).topk(top_k, dim=1)
        batch_rankings.append((best.indices, best.values, probabilities.argmax(2)))
    return Ranking(*map(torch.cat, zip(*batch_rankings, strict=True)))


def get_class_weights(scorer: Scorer) -> Tensor:
    """Return (C, D): the mean text embeddings times the logit scale, so that logits are a dot product."""
    return scorer.logit_scale * F.normalize(scorer.class_features.mean(0), dim=1)
