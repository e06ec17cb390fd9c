"""A spot check: which images to ask about, and the accuracy that the answers imply.

The sample is stratified by label and confidence with proportional allocation. Every image is
equally likely to be in it, so its answers remain a fair sample for a refitted model, or as a truth file.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovda.evaluation.metrics import compute_wilson_interval

UNANSWERED = -1
RANK_KNOTS = (1 / 8, 1 / 4, 1 / 2, 1)  # denser among the least confident images, which have most errors
L2_PENALTY = 2.0
MIN_REGRESSION_ANSWERS = 10
PRIOR_SQUARED_ERROR = 1.0  # keeps the design effect near 1 while the sample has few errors


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """With `low`, a 95% interval."""
    answer_count: int


class ClassEstimates(NamedTuple):
    accuracy: Estimate | None
    precision: Estimate | None
    recall: Estimate | None


def order_spot_checks(labels: ArrayLike, confidences: ArrayLike, seed: int = 0) -> NDArray[np.intp]:
    """Return a permutation (N,) of the rows, each prefix of which covers labels and confidences evenly."""
    sorted_rows = np.lexsort((np.asarray(confidences), np.asarray(labels)))
    row_count, generator = len(sorted_rows), np.random.default_rng(seed)
    # A van der Corput sequence with Owen's scrambling. A fixed spacing would alias with class sizes.
    bit_count = row_count.bit_length()
    cells, sort_keys = (np.arange(row_count) << bit_count) // max(row_count, 1), np.zeros(row_count, int)
    for depth in range(bit_count):
        nodes, bits = np.divmod(cells >> (bit_count - 1 - depth), 2)
        sort_keys |= (bits ^ generator.integers(2, size=1 << depth)[nodes]) << depth
    # The random rotation makes the inclusion probabilities exactly equal.
    return np.roll(sorted_rows, generator.integers(max(row_count, 1)))[np.argsort(sort_keys)]


def estimate_accuracy(labels: ArrayLike, confidences: ArrayLike, true_labels: ArrayLike) -> Estimate | None:
    """Estimate the fraction of `labels` (N,) that are correct, or return None without an answer.

    `true_labels` (N,) holds a class index or `UNANSWERED`. The estimate is the generalized regression
    estimator on label and confidence. The interval is Wilson's for the effective sample size.
    """
    labels, true_labels = np.asarray(labels), np.asarray(true_labels)
    rows = np.flatnonzero(true_labels != UNANSWERED)
    is_correct = (labels[rows] == true_labels[rows]).astype(float)
    if not len(rows):
        return None
    if len(rows) < MIN_REGRESSION_ANSWERS:
        return _build_estimate(is_correct.mean(), len(rows), len(rows) / len(labels))
    covariates = _build_centered_covariates(labels, np.asarray(confidences), rows)
    value, residuals = fit_regression_estimator(covariates, is_correct)
    design_effect = (np.square(residuals).sum() + PRIOR_SQUARED_ERROR) / (
        len(rows) * is_correct.var(ddof=1) + PRIOR_SQUARED_ERROR
    )
    return _build_estimate(value, len(rows), len(rows) / len(labels), design_effect)


def estimate_class_metrics(
    labels: ArrayLike, confidences: ArrayLike, true_labels: ArrayLike, class_index: int
) -> ClassEstimates:
    """Estimate accuracy, precision and recall of the class `class_index` against all others."""
    confidences, true_labels = np.asarray(confidences), np.asarray(true_labels)
    is_predicted, is_true = np.asarray(labels) == class_index, true_labels == class_index
    is_answered = true_labels != UNANSWERED
    binary_labels, binary_truth = is_predicted.astype(int), np.where(is_answered, is_true, UNANSWERED)
    return ClassEstimates(
        estimate_accuracy(binary_labels, confidences, binary_truth),
        estimate_accuracy(binary_labels[is_predicted], confidences[is_predicted], binary_truth[is_predicted]),
        _build_estimate(is_predicted[is_true].mean(), int(is_true.sum()), is_answered.mean())
        if is_true.any()
        else None,
    )


def fit_regression_estimator(
    covariates: NDArray[np.float64], values: NDArray[np.float64]
) -> tuple[float, NDArray[np.float64]]:
    """Return the intercept and the leave-one-out residuals (n,) of a ridge regression of `values` (n,).

    If `covariates` (n, d) are centered on the population's mean, the intercept estimates its mean value.
    """
    design = np.column_stack([np.ones(len(values)), covariates])
    penalties = np.diag([0, *[L2_PENALTY] * covariates.shape[1]])
    projection = np.linalg.solve(design.T @ design + penalties, design.T)
    coefficients, leverages = projection @ values, (design * projection.T).sum(1)
    return coefficients[0], (values - design @ coefficients) / (1 - leverages)


def _build_centered_covariates(
    labels: NDArray[np.int64], confidences: NDArray[np.float64], rows: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return for `rows` a linear spline of the confidence rank, and an intercept and a slope per label."""
    ranks = np.searchsorted(np.sort(confidences), confidences) / len(confidences)
    spline = np.clip(1 - ranks[:, None] / np.array(RANK_KNOTS), 0, 1)
    sampled_labels, columns = np.unique(labels[rows]), [spline[rows] - spline.mean(0)]
    for weights in (np.ones(len(labels)), 1 - ranks):
        means = np.bincount(labels, weights)[sampled_labels] / len(labels)
        columns.append((labels[rows, None] == sampled_labels) * weights[rows, None] - means)
    return np.hstack(columns)


def _build_estimate(
    value: float, answer_count: int, sampled_fraction: float, design_effect: float = 1.0
) -> Estimate:
    value = min(max(float(value), 0.0), 1.0)
    if sampled_fraction == 1:
        return Estimate(value, value, value, answer_count)
    low, high = compute_wilson_interval(value, float(answer_count / design_effect / (1 - sampled_fraction)))
    return Estimate(value, min(low, value), max(high, value), answer_count)
