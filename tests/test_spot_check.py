"""The spot check's sampling order and its estimates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovda.evaluation.metrics import compute_wilson_interval
from ovda.evaluation.spot_check import (
    L2_PENALTY,
    UNANSWERED,
    estimate_accuracy,
    estimate_class_metrics,
    fit_regression_estimator,
    order_spot_checks,
)


def create_population(row_count, seed=0):
    """Return labels, calibrated confidences and true labels. Class 3 is never predicted."""
    generator = np.random.default_rng(seed)
    labels, confidences = generator.integers(3, size=row_count), generator.beta(0.8, 0.3, row_count)
    is_correct = generator.random(row_count) < confidences
    return labels, confidences, np.where(is_correct, labels, labels + 1)


def reveal_labels(truth, rows):
    true_labels = np.full(len(truth), UNANSWERED)
    true_labels[rows] = truth[rows]
    return true_labels


def test_every_image_is_equally_likely_and_every_prefix_is_stratified():
    labels, confidences, _ = create_population(60)
    orders = np.stack([order_spot_checks(labels, confidences, seed) for seed in range(1500)])
    assert (np.sort(orders) == np.arange(60)).all()
    assert np.bincount(orders[:, :20].ravel()) / 1500 == pytest.approx(np.full(60, 1 / 3), abs=0.05)
    for count in (5, 20, 37):
        label_counts = (labels[orders[:, :count], None] == np.arange(3)).sum(1)
        assert np.abs(label_counts - count * np.bincount(labels) / 60).max() < 4


def test_periodic_errors_do_not_inflate_the_variance():
    for class_size in (8, 13, 16, 21):
        labels, ranks = np.divmod(np.arange(20 * class_size), class_size)
        is_error = ranks < 2
        rates = [is_error[order_spot_checks(labels, ranks, seed)[:60]].mean() for seed in range(150)]
        assert np.var(rates) < 1.3 * is_error.var() / 60 * (1 - 60 / len(labels))


def test_leave_one_out_residuals_equal_refits():
    generator = np.random.default_rng(0)
    covariates, values = generator.normal(size=(12, 4)), generator.random(12)

    def fit_ridge(rows):
        design = np.vstack([np.c_[np.ones(len(rows)), covariates[rows]], L2_PENALTY**0.5 * np.eye(5)[1:]])
        return np.linalg.lstsq(design, np.r_[values[rows], np.zeros(4)])[0]

    intercept, residuals = fit_regression_estimator(covariates, values)
    assert intercept == pytest.approx(fit_ridge(np.arange(12))[0])
    for row in range(12):
        prediction = np.r_[1, covariates[row]] @ fit_ridge(np.delete(np.arange(12), row))
        assert residuals[row] == pytest.approx(values[row] - prediction)


@given(st.integers(1, 40), st.floats(0, 1), st.integers(0, 100))
def test_estimate_is_ordered_and_exact_for_a_census(row_count, fraction, seed):
    labels, confidences, truth = create_population(row_count, seed)
    rows = order_spot_checks(labels, confidences, seed)[: round(fraction * row_count)]
    estimate = estimate_accuracy(labels, confidences, reveal_labels(truth, rows))
    assert (estimate is None) == (len(rows) == 0)
    if estimate:
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
        assert (estimate.answer_count, estimate.low == estimate.high) == (len(rows), len(rows) == row_count)
    assert estimate_accuracy(labels, confidences, truth)[:3] == pytest.approx([(labels == truth).mean()] * 3)


@pytest.mark.parametrize("is_refitted", [False, True])
def test_intervals_cover_the_true_values_and_are_narrower_than_wilsons(is_refitted):
    labels, confidences, truth = create_population(3000)
    is_predicted, is_true = labels == 1, truth == 1
    expected = [(labels == truth).mean(), (is_predicted == is_true).mean()]
    expected += [is_true[is_predicted].mean(), is_predicted[is_true].mean()]
    order_inputs = create_population(3000, seed=1)[:2] if is_refitted else (labels, confidences)
    estimates = []
    for seed in range(200):
        true_labels = reveal_labels(truth, order_spot_checks(*order_inputs, seed)[:100])
        class_estimates = estimate_class_metrics(labels, confidences, true_labels, 1)
        estimates.append([estimate_accuracy(labels, confidences, true_labels), *class_estimates])
    _, low, high, _ = np.array(estimates).transpose(2, 0, 1)
    assert (((low <= expected) & (expected <= high)).mean(0) > 0.9).all()
    assert (high - low)[:, 0].mean() < 0.87 * np.ptp(compute_wilson_interval(expected[0], 100))
