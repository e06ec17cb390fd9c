"""The consensus method's numerics against reference implementations, and its results on synthetic data."""

import math
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from ovda.labeling import knn_graph, query_order
from ovda.labeling.consensus import transductive
from ovda.labeling.consensus.calibration import estimate_accuracy, find_logit_scale
from ovda.labeling.consensus.class_models import (
    PSEUDO_COUNT,
    compute_leave_one_out_log_likelihood,
    compute_prototype_similarity,
)
from ovda.labeling.consensus.ood import Vocabulary, compute_top_logits
from ovda.labeling.consensus.probe import Probe
from ovda.labeling.consensus.solver import compute_graph_autocorrelation
from ovda.labeling.consensus.text_logits import (
    Teacher,
    compute_neighbor_information,
    compute_teacher_weights,
    impute_features,
)
from ovda.labeling.consensus.transductive import AuxiliaryTeacher, ConsensusModel, ImageSet
from ovda.labeling.corrections import UNLABELED
from ovda.labeling.hyperparameters import DEFAULT_HYPERPARAMETERS
from ovda.labeling.knn_graph import KnnGraph, project_pca
from ovda.labeling.linear import (
    MARGIN,
    RidgeRegression,
    compute_margin_correction,
    fit_residual_probe,
    fit_ridge_head,
)
from ovda.labeling.neighborhood import Neighborhood
from ovda.labeling.query_order import compute_pool_similarity, select_by_facility_location

WIDTH = 32


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def sample_unit_vectors(*shape):
    return F.normalize(torch.randn(shape), dim=-1)


def generate_image_set(class_sizes, noise=1.6, logit_scale=8):
    """Return an `ImageSet` and its true labels. The vocabulary has a word for each axis."""
    truth = torch.arange(len(class_sizes)).repeat_interleave(torch.tensor(class_sizes))
    truth = truth[torch.randperm(len(truth))]
    class_weights = torch.eye(len(class_sizes), WIDTH)
    clip_features = F.normalize(
        0.3 * class_weights[truth] + noise * sample_unit_vectors(len(truth), WIDTH) / 2, dim=1
    )
    vision_features = F.normalize(
        sample_unit_vectors(len(class_sizes), 16)[truth] + sample_unit_vectors(len(truth), 16) / 2
    )
    features = torch.cat([clip_features, vision_features], 1)
    vocabulary = Vocabulary([f"word {index}" for index in range(WIDTH)], logit_scale * torch.eye(WIDTH))
    return ImageSet(len(truth), lambda rows: features[rows], [logit_scale * class_weights], vocabulary), truth


def build_corrected_labels(image_count, labels_by_row):
    return torch.tensor([labels_by_row.get(row, UNLABELED) for row in range(image_count)])


def predict_labels(images, labels_by_row=None):
    return ConsensusModel(images).fit_corrections(build_corrected_labels(images.size, labels_by_row or {}))


def predict_zero_shot(images):
    return (images.read_features(torch.arange(images.size))[:, :WIDTH] @ images.wordings[0].T).argmax(1)


def compute_accuracy(labels, truth):
    return float((labels == truth).float().mean())


def build_transition_matrix(embeddings, neighbor_count):
    weights = torch.zeros(len(embeddings), len(embeddings))
    for row, embedding in enumerate(embeddings):
        others = sorted(
            (i for i in range(len(embeddings)) if i != row), key=lambda i: -float(embeddings[i] @ embedding)
        )
        for neighbor in others[:neighbor_count]:
            weight = max(float(embeddings[neighbor] @ embedding), 1e-3) ** 3
            weights[row, neighbor] += weight
            weights[neighbor, row] += weight
    return weights / weights.sum(1, keepdim=True)


def test_batched_knn_graph_matches_dense_reference(monkeypatch):
    monkeypatch.setattr(knn_graph, "MAX_SCORES", 100)
    embeddings, values = sample_unit_vectors(30, 4), torch.randn(30, 3)
    graph, transitions = KnnGraph(embeddings, 3), build_transition_matrix(embeddings, 3)
    assert_close(graph.average_neighbors(values), transitions @ values)

    expected = values
    for _ in range(knn_graph.PROPAGATION_STEPS):
        expected = 0.4 * values + 0.6 * (transitions @ expected)
    assert_close(graph.propagate_labels(values, 0.6), expected)


def test_pca_matches_svd():
    features = torch.randn(40, 6) * torch.arange(1, 7)
    centered = features - features.mean(0)
    expected, actual = F.normalize(centered @ torch.linalg.svd(centered).Vh[:3].T), project_pca(features, 3)
    assert_close(actual @ actual.T, expected @ expected.T, atol=1e-4, rtol=0)


def test_leave_one_out_log_likelihood_matches_reference():
    embeddings, responsibilities = torch.randn(12, 5), torch.randn(12, 3).softmax(1)
    expected = torch.empty(12, 3)
    for row, label in product(range(12), range(3)):
        weights = responsibilities[:, label] * (torch.arange(12) != row)
        mean = weights @ embeddings / (weights.sum() + PSEUDO_COUNT)
        expected[row, label] = (embeddings[row].square().sum() - (embeddings[row] - mean).square().sum()) / 2
    assert_close(compute_leave_one_out_log_likelihood(embeddings, responsibilities), expected)


def test_prototypes_assign_distinct_clusters_to_distinct_classes():
    embeddings = torch.eye(2).repeat_interleave(20, 0)
    logits = torch.tensor([[5.0, 0.0], [1.5, 1.0]]).repeat_interleave(20, 0)
    labels = (logits + 2 * compute_prototype_similarity(logits, logits.softmax(1), embeddings)).argmax(1)
    assert labels.tolist() == [0] * 20 + [1] * 20


def test_neighbor_information_matches_reference():
    embeddings, logits = sample_unit_vectors(15, 4), 3 * torch.randn(15, 3)
    transitions, probabilities = build_transition_matrix(embeddings, 3), logits.softmax(1)
    joint = sum(
        transitions[i, j] * probabilities[i].outer(probabilities[j]) for i, j in product(range(15), repeat=2)
    )
    joint = (joint + joint.T) / 30
    expected = sum(
        joint[a, b] * (joint[a, b] / (joint[a].sum() * joint[b].sum())).log()
        for a, b in product(range(3), repeat=2)
    )
    assert_close(compute_neighbor_information(logits, KnnGraph(embeddings, 3)), expected)


def test_teacher_weights_favor_agreement_with_neighbors_and_default_to_the_first():
    labels = torch.arange(4).repeat(50)
    graph = KnnGraph(F.normalize(torch.eye(4)[labels] + sample_unit_vectors(200, 4) / 10), 5)
    informative, noise = 4.0 * F.one_hot(labels), 4 * torch.randn(2, 200, 4)
    for teachers, best_index in (
        ([noise[0], informative], 1),
        ([informative, noise[0]], 0),
        (list(noise), 0),
    ):
        assert compute_teacher_weights(teachers, graph, DEFAULT_HYPERPARAMETERS)[best_index] > 0.99


def test_logit_scale_gives_the_requested_confidence():
    logits = 8 * torch.randn(100, 5)
    assert (find_logit_scale(logits, 0.6) * logits).softmax(1).amax(1).mean() == pytest.approx(0.6, abs=1e-3)


def test_constant_logits_get_a_lower_accuracy_estimate_than_varying_ones():
    varying = 3.0 * F.one_hot(torch.arange(4).repeat(50))
    estimates = [estimate_accuracy(logits) for logits in (varying[:1].expand(200, 4), varying)]
    assert estimates[0] < estimates[1] - 0.1


def test_residual_probe_matches_gradient_descent():
    logits, features, targets = torch.randn(10, 3), torch.randn(10, 4), torch.rand(10, 3) / 2
    expected = torch.zeros(4, 3, requires_grad=True)
    for _ in range(500):
        loss = expected.square().sum() / 2 - (targets * (logits + features @ expected).log_softmax(1)).sum()
        expected = expected - 0.05 * torch.autograd.grad(loss, expected)[0]
    assert_close(fit_residual_probe(logits, features, targets), expected, atol=2e-3, rtol=0)


def test_anchors_keep_a_cluster_whose_exceptions_are_corrected():
    images, truth = generate_image_set([100, 100], noise=0.5)
    probe = Probe(
        Neighborhood([images.read_features(torch.arange(200))], DEFAULT_HYPERPARAMETERS),
        DEFAULT_HYPERPARAMETERS,
    )
    labels = build_corrected_labels(200, dict.fromkeys((truth == 0).nonzero()[:3, 0].tolist(), 1))
    accuracies = [
        compute_accuracy(probe.correct_logits(2.0 * F.one_hot(truth), labels, weight).argmax(1), truth)
        for weight in (0, 20)
    ]
    assert accuracies[0] < 0.7
    assert accuracies[1] > 0.9


def test_autocorrelation_is_one_for_clustered_labels_and_low_for_shuffled():
    labels = torch.arange(4).repeat(50)
    graph = KnnGraph(F.normalize(torch.eye(4)[labels] + sample_unit_vectors(200, 4) / 10), 5)
    assert compute_graph_autocorrelation(5.0 * F.one_hot(labels), graph) == pytest.approx(1, abs=1e-4)
    assert abs(compute_graph_autocorrelation(5.0 * F.one_hot(labels[torch.randperm(200)]), graph)) < 0.15


def test_imputation_recovers_linear_features():
    embeddings = torch.randn(300, 4)
    features, is_observed = embeddings @ torch.randn(4, 6) + 1, torch.arange(300) % 3 > 0
    imputed = impute_features(features[is_observed], is_observed, embeddings)
    assert torch.equal(imputed[is_observed], features[is_observed])
    assert_close(imputed, features, atol=0.05, rtol=0)


def test_ridge_head_matches_lstsq_and_is_zero_shot_outside_the_feature_span():
    features = F.pad(sample_unit_vectors(15, 6), (1, 0))
    logits, class_weights = torch.randn(15, 3), torch.randn(3, 4)
    initial_weights = F.pad(class_weights, (0, 3))
    design_matrix = torch.cat([features, 0.2**0.5 * torch.eye(7)])
    expected = torch.linalg.lstsq(design_matrix, torch.cat([logits, 0.2**0.5 * initial_weights.T])).solution
    [weights] = fit_ridge_head(RidgeRegression(features, 0.2), logits, class_weights).class_features
    probes = sample_unit_vectors(9, 7)
    assert_close((probes @ weights.T).softmax(1), (probes @ expected).softmax(1))
    assert_close(weights[:, 0], class_weights[:, 0])


@given(st.integers(0, 999), st.integers(2, 9))
def test_margin_correction_is_minimal(seed, class_count):
    torch.manual_seed(seed)
    logits, labels = 10 * torch.randn(8, class_count), torch.randint(class_count, (8, 1))

    def compute_margin(values):
        return values.gather(1, labels)[:, 0] - values.scatter(1, labels, -math.inf).amax(1)

    assert_close(
        compute_margin(logits + compute_margin_correction(logits, labels[:, 0])),
        compute_margin(logits).clamp(min=MARGIN),
    )


def test_top_logits_match_reference_and_do_not_grow_with_the_image_count():
    logits = torch.randn(5000, 2)
    logits[:3, 1] += 20  # a rare class
    top_logits = compute_top_logits(logits)
    assert top_logits[1] == pytest.approx(float(logits[:3, 1].mean()), abs=1e-4)
    assert top_logits[0] == pytest.approx(float(compute_top_logits(logits[:200])[0]), abs=0.4)


def test_lazy_facility_location_matches_greedy_reference(monkeypatch):
    monkeypatch.setattr(query_order, "CANDIDATE_BATCH_SIZE", 2)
    similarity, selected_rows = compute_pool_similarity(sample_unit_vectors(25, 3)), [3]
    uncertainty = torch.rand(25)
    for _ in range(10):
        selected_rows.append(
            max(range(25), key=lambda row: float(similarity[[*selected_rows, row]].amax(0) @ uncertainty))
        )
    assert (
        select_by_facility_location(uncertainty, torch.arange(25) == 3, similarity)[:10].tolist()
        == selected_rows[1:]
    )


@pytest.mark.parametrize("class_sizes", [[60] * 5, [150, 60, 25, 10, 5], [100, 100, 0, 0, 0], [200, 0, 0]])
def test_consensus_beats_zero_shot_for_any_class_balance(class_sizes):
    images, truth = generate_image_set(class_sizes, noise=1.2)
    result = predict_labels(images)
    assert (
        compute_accuracy(result.classes[:, 0], truth)
        > compute_accuracy(predict_zero_shot(images), truth) + 0.03
    )
    assert sorted(result.review_ranks.tolist()) == list(range(1, len(truth) + 1))


def test_corrections_overrule_the_text():
    images, truth = generate_image_set([60] * 5, noise=1.0)
    renamed = (truth + 1) % 5
    reviewed_rows = predict_labels(images).review_ranks.argsort()[:15].tolist()
    result = predict_labels(images, {row: int(renamed[row]) for row in reviewed_rows})
    assert torch.equal(result.classes[reviewed_rows, 0], renamed[reviewed_rows])
    assert result.probabilities[reviewed_rows, 0].tolist() == [1] * 15
    assert compute_accuracy(result.classes[:, 0], renamed) > 0.9
    assert result.review_ranks[reviewed_rows].min() > 300 - 15


def test_refit_does_not_depend_on_earlier_corrections():
    images, _ = generate_image_set([30] * 3)
    model = ConsensusModel(images)
    model.fit_corrections(build_corrected_labels(90, {0: 2, 1: 1}))
    refitted, expected = (
        model.fit_corrections(build_corrected_labels(90, {2: 0})),
        predict_labels(images, {2: 0}),
    )
    assert torch.equal(refitted.probabilities, expected.probabilities)
    assert torch.equal(refitted.review_ranks, expected.review_ranks)


def test_unlisted_class_is_flagged_and_named_until_a_correction_lists_it():
    images, truth = generate_image_set([60, 60, 60, 20], noise=0.5, logit_scale=15)
    images = images._replace(wordings=[images.wordings[0][:3]])
    features, is_unlisted = images.read_features(torch.arange(images.size)), (truth == 3).numpy()
    flags, names = predict_labels(images).fit_outliers().build_columns(features)
    assert flags.filter(is_unlisted).mean() > 0.9
    assert flags.filter(~is_unlisted).mean() < 0.02
    assert set(names.drop_nulls()) == {"word 3"}

    corrections = dict.fromkeys(is_unlisted.nonzero()[0][:3].tolist(), 0)
    assert predict_labels(images, corrections).fit_outliers().build_columns(features)[0].mean() < 0.02


def test_background_class_takes_the_images_that_its_name_describes():
    images, truth = generate_image_set([60, 60, 60], noise=0.5, logit_scale=5)
    result = predict_labels(images._replace(background_index=1))
    assert compute_accuracy(result.classes[:, 0], truth) > 0.97


@pytest.mark.parametrize("positive_count", [0, 10, 100, 200])
def test_binary_question_works_at_any_prevalence(positive_count):
    sizes = [positive_count, *[(200 - positive_count) // 2] * 2, 0]
    images, truth = generate_image_set(sizes, noise=0.5, logit_scale=15)
    result = predict_labels(images._replace(wordings=[images.wordings[0][[0, 3]]], background_index=1))
    assert compute_accuracy(result.classes[:, 0], (truth > 0).long()) > 0.97


def test_sample_includes_corrections_and_other_rows_are_batched(monkeypatch):
    monkeypatch.setattr(transductive, "MAX_SAMPLE_SIZE", 300)
    monkeypatch.setattr(transductive, "ROW_BATCH_SIZE", 128)
    images, truth = generate_image_set([200] * 5, noise=1.2)
    batch_sizes = []

    def read_features(rows):
        batch_sizes.append(len(rows))
        return images.read_features(rows)

    result = predict_labels(images._replace(read_features=read_features), {999: int(truth[999])})
    assert result.sample_rows.tolist() == [*range(300), 999]
    assert max(batch_sizes) == 301
    assert (
        compute_accuracy(result.classes[300:, 0], truth[300:])
        > compute_accuracy(predict_zero_shot(images), truth) + 0.03
    )


@given(
    st.integers(0, 999), st.integers(1, 12), st.integers(2, 5), st.booleans(), st.booleans(), st.booleans()
)
def test_any_small_image_set_gets_valid_probabilities(
    seed, image_count, class_count, has_identical_rows, has_background, has_correction
):
    torch.manual_seed(seed)
    features = torch.cat([sample_unit_vectors(image_count, 8), sample_unit_vectors(image_count, 4)], 1)
    features = features[:1].repeat(image_count, 1) if has_identical_rows else features
    corrections = {image_count - 1: seed % class_count} if has_correction else {}
    result = predict_labels(
        ImageSet(
            image_count,
            lambda rows: features[rows],
            list(100 * sample_unit_vectors(2, class_count, 8)),
            Vocabulary(list("abcde"), 50 * sample_unit_vectors(5, 8)),
            [
                AuxiliaryTeacher(
                    torch.arange(1 + seed % image_count),
                    Teacher(
                        sample_unit_vectors(1 + seed % image_count, 6), sample_unit_vectors(class_count, 6)
                    ),
                )
            ],
            seed // 7 % class_count if has_background else None,
        ),
        corrections,
    )
    assert result.sample_logits.isfinite().all()
    assert (result.probabilities[:, 0] >= 1 / class_count - 1e-6).all()
    assert (result.probabilities.sum(1) <= 1 + 1e-5).all()
    assert {row: int(result.classes[row, 0]) for row in corrections} == corrections
