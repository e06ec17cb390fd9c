"""The active-learning order in which to review labels."""

import torch
from torch import Tensor

REVIEW_POOL_SIZE, MAX_REVIEW_SELECTION = 3000, 100
MIN_UNCERTAINTY = 0.05
KERNEL_EXPONENT = 5
CANDIDATE_BATCH_SIZE = 32


def compute_pool_similarity(centered_features: Tensor) -> Tensor:
    """Return a kernel matrix in [0, 1] of the first rows of unit-length `centered_features` (N, D)."""
    pool = centered_features[:REVIEW_POOL_SIZE]
    return (pool @ pool.T).clamp_(min=0).pow_(KERNEL_EXPONENT)


def compute_query_order(probabilities: Tensor, is_corrected: Tensor, pool_similarity: Tensor) -> Tensor:
    """Return each image's 1-based review rank (N,), from its two highest `probabilities` (N, 2).

    The facility-location selection among the first rows, which `pool_similarity` covers, comes first. The
    others follow by descending uncertainty, and corrected images come last.
    """
    # The square root of the odds keeps some weight on confident images, whose whole cluster may be misnamed.
    uncertainty, pool_size = (probabilities[:, 1] / probabilities[:, 0]).sqrt(), len(pool_similarity)
    selected_rows = select_by_facility_location(
        MIN_UNCERTAINTY + uncertainty[:pool_size], is_corrected[:pool_size], pool_similarity
    )
    sort_keys = 1 - uncertainty + 2 * is_corrected
    sort_keys[selected_rows] = torch.arange(-len(selected_rows), 0.0)
    return 1 + sort_keys.argsort(stable=True).argsort()


def select_by_facility_location(uncertainty: Tensor, is_corrected: Tensor, similarity: Tensor) -> Tensor:
    """Return row indexes, in the greedy order of facility location weighted by `uncertainty` (N,).

    Corrected rows count as already selected.
    """
    coverage = similarity[is_corrected].amax(0) if is_corrected.any() else torch.zeros(len(similarity))
    gains = ((similarity - coverage).clamp_(min=0) @ uncertainty).masked_fill(is_corrected, -1)
    selected_rows: list[int] = []
    candidate_count = int((~is_corrected).sum())
    while candidate_count and len(selected_rows) < MAX_REVIEW_SELECTION:
        # Lazy greedy: marginal gains never increase, so only the largest need recomputing.
        rows = gains.topk(min(CANDIDATE_BATCH_SIZE, candidate_count)).indices
        gains[rows] = (similarity[rows] - coverage).clamp_(min=0) @ uncertainty
        row = int(rows[gains[rows].argmax()])
        if gains[row] >= gains.max():
            selected_rows.append(row)
            coverage, gains[row] = coverage.maximum(similarity[row]), -1
            candidate_count -= 1
    return torch.tensor(selected_rows, dtype=torch.long)
