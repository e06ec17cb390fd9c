"""Class prototypes and Gaussian class models in the joint space."""

from torch import Tensor
from torch.nn import functional as F

PSEUDO_COUNT = 0.6  # at the origin: it gives an empty class a log-likelihood of 0


def compute_prototype_similarity(logits: Tensor, responsibilities: Tensor, embeddings: Tensor) -> Tensor:
    """Return (N, C): the cosine between each of `embeddings` (N, d) and each class's prototype.

    A prototype is the mean of the class's images, weighted by the softmax of `logits` over the images. That
    softmax does not depend on the class's bias, so a name that scores low on all images still gets its own.
    """
    weights = responsibilities * (logits - logits.amax(0)).exp()
    return embeddings @ F.normalize(weights.T @ embeddings, dim=1).T


def compute_leave_one_out_log_likelihood(embeddings: Tensor, responsibilities: Tensor) -> Tensor:
    """Return log-likelihoods (N, C) under isotropic unit Gaussians, up to a constant for each row.

    Each of `embeddings` (N, d) is excluded from the class means that score it, because it would otherwise
    reinforce its current `responsibilities` (N, C).
    """
    class_sums = responsibilities.T @ embeddings
    sizes = responsibilities.sum(0) + PSEUDO_COUNT - responsibilities
    products = embeddings @ class_sums.T
    other_products = products - responsibilities * embeddings.square().sum(1, keepdim=True)
    squared_norms = class_sums.square().sum(1) - responsibilities * (products + other_products)
    return (other_products - squared_norms / (2 * sizes)) / sizes
