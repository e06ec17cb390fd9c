"""Fits the out-of-distribution detector: an outlier scores well below the best images of its class."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ovda.classifier.outliers import OutlierModel
from ovda.labeling.consensus.class_models import compute_prototype_similarity
from ovda.labeling.hyperparameters import ConsensusHyperparameters
from ovda.labeling.neighborhood import Neighborhood

MIN_TOP_COUNT, TOP_FRACTION, MEMBER_RANGE = 3, 0.1, 4.0
WORD_ITERATIONS, WORD_PRIOR_WEIGHT = 4, 1.0


class Vocabulary(NamedTuple):
    words: Sequence[str | None]
    weights: Tensor
    """(V, D) text embeddings times the logit scale."""


def compute_top_logits(logits: Tensor) -> Tensor:
    """Return (C,): the mean of each class's highest `logits` (N, C).

    That is a tenth of those near its maximum and not a fixed number, or it would grow with the image count.
    """
    sorted_logits = logits.topk(
        min(len(logits), max(MIN_TOP_COUNT, int(TOP_FRACTION * len(logits)))), dim=0
    ).values
    member_counts = (logits > sorted_logits[:MIN_TOP_COUNT].mean(0) - MEMBER_RANGE).sum(0)
    top_counts = (TOP_FRACTION * member_counts).long().clamp(min=MIN_TOP_COUNT).clamp(max=len(sorted_logits))
    return sorted_logits.cumsum(0).gather(0, top_counts[None] - 1)[0] / top_counts


def score_outliers(
    features: Tensor,
    class_weights: Tensor,
    vocabulary: Vocabulary,
    neighborhood: Neighborhood,
    hyperparameters: ConsensusHyperparameters,
) -> tuple[OutlierModel, Tensor]:
    """Return a model that uses the text alone, and log-odds (N,) that also use the other images."""
    graph, smoothing = neighborhood.graph, hyperparameters.outlier_smoothing
    raw_logits = features @ class_weights.T
    logits = graph.propagate_labels(raw_logits, smoothing)
    is_binary = len(class_weights) == 1
    weights = (
        hyperparameters.binary_outlier_weights if is_binary else hyperparameters.multiclass_outlier_weights
    )
    model = OutlierModel(
        class_weights,
        compute_top_logits(logits),
        torch.tensor([weights.class_deficit, weights.word_deficit, -weights.threshold]),
        torch.zeros(features.shape[1]),
        vocabulary.weights,
        torch.zeros(len(vocabulary.words)),
        torch.tensor(False),
        list(vocabulary.words),
    )
    classes, log_odds = model.compute_text_log_odds(features)
    similarity = compute_prototype_similarity(logits, logits.softmax(1), neighborhood.embeddings)
    support = weights.prototype_distance * similarity + weights.ambiguity * raw_logits.log_softmax(1)
    support = support.gather(1, classes[:, None])[:, 0]
    # Relative to the median, so that a data set is not flagged whole for having similar classes.
    return model, graph.propagate_labels((log_odds + support.median() - support)[:, None], smoothing)[:, 0]


def fit_word_suggestions(model: OutlierModel, features: Tensor) -> OutlierModel:
    """Return `model` with a prior over words, by hard EM on the outliers among `features` (N, D)."""
    is_outlier, word_count = model.compute_log_odds(features) > 0, len(model.words)
    outlier_features = features[is_outlier]
    for _ in range(WORD_ITERATIONS):
        outlier_counts = model.select_words(outlier_features).bincount(minlength=word_count)
        model = model._replace(word_bias=WORD_PRIOR_WEIGHT * outlier_counts.log1p())
    inlier_counts = model.select_words(features)[~is_outlier].bincount(minlength=word_count)
    is_listed = (inlier_counts > outlier_counts).tolist()
    return model._replace(
        words=[None if is_taken else word for word, is_taken in zip(model.words, is_listed, strict=True)]
    )
