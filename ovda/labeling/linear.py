"""Linear models on frozen features, each a correction to given logits."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.classifier.scores import Scorer

MARGIN = 6.0  # the least difference between a given label's logit and any other
PROBE_ITERATIONS = 40


class RidgeRegression:
    """Fits any number of targets to the same `features` (N, D), which it factorises once."""

    def __init__(self, features: Tensor, l2_penalty: float) -> None:
        self.features = features
        inputs = features.double()
        gram = inputs.T @ inputs + l2_penalty * torch.eye(features.shape[1])
        self._cholesky_factor = torch.linalg.cholesky(gram)

    def fit_weights(self, targets: Tensor) -> Tensor:
        """Return the weights (C, D) for `targets` (N, C)."""
        products = self.features.double().T @ targets.double()  # the factor amplifies fp32's rounding
        return torch.cholesky_solve(products, self._cholesky_factor).T.float()


def fit_ridge_head(regression: RidgeRegression, logits: Tensor, class_weights: Tensor) -> Scorer:
    """Return the head that approximates `logits` (N, C), which are more informative than hard labels.

    The penalty shrinks the weights toward the zero-shot `class_weights` (C, d), which apply to the first d
    features, so the head equals zero-shot in directions that the features do not span.
    """
    initial_weights = F.pad(class_weights, (0, regression.features.shape[1] - class_weights.shape[1]))
    residuals = logits - regression.features @ initial_weights.T
    residuals -= residuals.mean(1, keepdim=True)  # softmax is invariant to a per-row shift
    return Scorer((initial_weights + regression.fit_weights(residuals))[None], 1.0)


def fit_residual_probe(logits: Tensor, features: Tensor, targets: Tensor) -> Tensor:
    """Return the weights (D, C) of the logistic regression `logits + features @ weights`.

    `targets` (N, C) are class probabilities times each row's weight. The weights have a standard normal
    prior, so the scale of `features` (N, D) sets how far they may move.
    """
    weights, row_weights = torch.zeros(features.shape[1], logits.shape[1]), targets.sum(1, keepdim=True)
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=PROBE_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> Tensor:
        outputs = logits + features @ weights
        weights.grad = features.T @ (row_weights * outputs.softmax(1) - targets) + weights
        return F.cross_entropy(outputs, targets, reduction="sum") + weights.square().sum() / 2

    optimizer.step(compute_loss)
    return weights


def compute_margin_correction(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the offset (N, C) to `logits` that makes each of `labels` (N,) lead by `MARGIN`.

    The label's logit increases by as much as its strongest competitor's decreases. Classes that already
    satisfy the margin are unchanged.
    """
    labels = labels[:, None]
    violations = (logits - logits.gather(1, labels) + MARGIN).clamp(min=0).scatter(1, labels, 0)
    label_increase = violations.amax(1, keepdim=True) / 2
    return (label_increase - violations).clamp(max=0).scatter(1, labels, label_increase)
