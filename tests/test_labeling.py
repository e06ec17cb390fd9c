"""Scores, selection rules and metrics, compared with reference implementations."""

import math
from unittest.mock import patch

import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from ovda.classifier.fusion import compute_class_means
from ovda.classifier.scores import Scorer, rank_classes
from ovda.evaluation.metrics import compute_confusion, compute_metrics, compute_per_class_metrics
from ovda.labeling.selection import rank_within_class
from ovda.labeling.teachers import SelectAllLabeler, ThresholdLabeler, TopKLabeler


def compute_reference_probabilities(image, scorer):
    total = [0.0] * scorer.class_features.shape[1]
    for prompt in scorer.class_features:
        weights = [math.exp(scorer.logit_scale * float(image @ text)) for text in prompt]
        total = [subtotal + weight / sum(weights) for subtotal, weight in zip(total, weights, strict=True)]
    return torch.tensor(total) / len(scorer.class_features)


@given(
    st.integers(0, 999),
    st.integers(1, 9),
    st.integers(2, 7),
    st.lists(st.integers(1, 3), min_size=1, max_size=3),
)
def test_teachers_and_prompts_average_their_probabilities(seed, image_count, class_count, prompt_counts):
    torch.manual_seed(seed)
    features = [
        F.normalize(torch.randn(image_count, 4 + index), dim=1) for index in range(len(prompt_counts))
    ]
    scorers = [
        Scorer(F.normalize(torch.randn(prompt_count, class_count, 4 + index), dim=2), 3.0 + index)
        for index, prompt_count in enumerate(prompt_counts)
    ]
    with patch("ovda.classifier.scores.MAX_SCORES", 20):
        ranking = rank_classes(features, scorers, top_k=5)
    for image_index in range(image_count):
        probabilities = [
            compute_reference_probabilities(matrix[image_index], scorer)
            for matrix, scorer in zip(features, scorers, strict=True)
        ]
        expected = (sum(probabilities) / len(probabilities)).sort(descending=True)
        assert ranking.classes[image_index].tolist() == expected.indices[:5].tolist()
        torch.testing.assert_close(ranking.probabilities[image_index], expected.values[:5])
        assert ranking.votes[image_index].tolist() == [int(row.argmax()) for row in probabilities]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0.25, 0.5, 0.75, 1.0])), max_size=30),
    st.integers(1, 9),
)
def test_selection_rules_match_reference(images, k):
    labels = torch.tensor([label for label, _ in images], dtype=torch.long)
    confidence = torch.tensor([value for _, value in images])
    ranks = rank_within_class(labels, confidence)
    expected = []
    for label in range(4):
        members = [index for index, (image_label, _) in enumerate(images) if image_label == label]
        expected += sorted(members, key=lambda index: -images[index][1])[:k]
    assert TopKLabeler(k=k).select_rows(ranks, confidence).nonzero().flatten().tolist() == sorted(expected)
    is_selected = ThresholdLabeler(threshold=0.5).select_rows(ranks, confidence)
    assert is_selected.tolist() == [value > 0.5 for _, value in images]
    for labeler in (TopKLabeler(k="all"), SelectAllLabeler()):
        assert labeler.select_rows(ranks, confidence).tolist() == [True] * len(images)


def test_class_embedding_is_the_normalized_prompt_mean():
    fused = compute_class_means(torch.tensor([[1.0, 0], [0, -1], [0, 1]]), torch.tensor([0, 1, 0]), 2)
    torch.testing.assert_close(fused, torch.tensor([[0.5**0.5, 0.5**0.5], [0, -1]]))


def test_metrics_match_hand_computed_values():
    predictions = pl.DataFrame(
        {
            "truth": ["a", "a", "a", "b", None],
            "label": ["a", "a", "b", "b", "c"],
            "top5": [["a"], ["a"], ["b", "a"], ["b"], ["c"]],
            "zero_shot_label": ["a", "b", "b", "a", "a"],
            "zero_shot_top5": [["a"], ["b", "a"], ["b"], ["a"], ["a"]],
            "known": [False, False, False, False, True],
        }
    )
    pseudo_labels = pl.DataFrame(
        {"truth": ["a", "b", "b", None], "label": ["a", "a", "b", "a"], "selected": [True, True, False, True]}
    )
    metrics = compute_metrics(predictions, pseudo_labels)
    assert metrics.pop("accuracy_interval") == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert metrics.pop("zero_shot_accuracy_interval") == pytest.approx([0.0456, 0.6994], abs=1e-4)
    assert metrics == pytest.approx(
        {
            "accuracy": 3 / 4,
            "top5_accuracy": 1,
            "mean_per_class_accuracy": (2 / 3 + 1) / 2,
            "zero_shot_accuracy": 1 / 4,
            "zero_shot_top5_accuracy": 2 / 4,
            "zero_shot_mean_per_class_accuracy": (1 / 3 + 0) / 2,
            "pseudo_label_accuracy": 1 / 2,
            "all_pseudo_label_accuracy": 2 / 3,
            "scored": 4,
            "corrected": 1,
        }
    )
    assert compute_per_class_metrics(["b", "c", "a"], predictions, pseudo_labels).rows() == [
        ("b", 2, 2, 1, 1.0, 0.0, 0, None),
        ("c", 1, 0, 0, None, None, 0, None),
        ("a", 2, 3, 3, 2 / 3, 1 / 3, 3, 0.5),
    ]
    assert compute_confusion(predictions).rows() == [
        ("a", "b", 1, 2),
        ("b", "a", 0, 1),
        ("a", "a", 2, 1),
        ("b", "b", 1, 0),
    ]
    assert compute_metrics(predictions.tail(1), None) is None
