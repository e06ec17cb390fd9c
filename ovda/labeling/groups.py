"""Groups of similar images with one proposed label, in the order in which an answer helps most."""

from typing import NamedTuple

import torch
from scipy.cluster.hierarchy import leaves_list, linkage
from torch import Tensor

MAX_SEEDS = 128  # bounds the similarity matrix, so that time and memory are linear in the image count
UNCERTAINTY_FLOOR = 0.05  # a confident label can be wrong too
MIN_RELATIVE_GAIN = 0.15  # of a group's best row; rows below it would only add images to look at


class Group(NamedTuple):
    rows: list[int]
    """Similar images are adjacent, so that exceptions can be selected as a range."""
    label: int


def propose_groups(
    embeddings: Tensor,
    classes: Tensor,
    probabilities: Tensor,
    is_answered: Tensor,
    group_count: int = 8,
    max_size: int = 24,
) -> list[Group]:
    """Return up to `group_count` disjoint groups of unanswered rows, the most useful first.

    `embeddings` (N, d) have unit length. `classes` and `probabilities` (N, 2) are each row's two best.
    A row's gain for a seed of the same label is its margin uncertainty times their similarity. Each group
    is the rows of highest gain for the seed where those sum highest.
    """
    labels, is_free = classes[:, 0], ~is_answered
    uncertainty = 1 + UNCERTAINTY_FLOOR - (probabilities[:, 0] - probabilities[:, 1])
    seeds = _sample_seeds(uncertainty * is_free)
    gains = ((embeddings[seeds] @ embeddings.T + 1) / 2).square() * uncertainty
    gains *= labels[seeds, None] == labels
    groups: list[Group] = []
    while len(groups) < group_count and (gains := gains * is_free).any():
        top_gains, top_rows = gains.topk(min(max_size, len(labels)))
        top_gains *= top_gains > MIN_RELATIVE_GAIN * top_gains[:, :1]
        best = top_gains.sum(1).argmax()
        rows = top_rows[best, top_gains[best] > 0]
        is_free[rows] = False
        groups.append(Group(rows[order_by_similarity(embeddings[rows])].tolist(), int(labels[seeds[best]])))
    return groups


def order_by_similarity(embeddings: Tensor) -> list[int]:
    """Return the optimal leaf order of the average-linkage dendrogram of `embeddings` (n, d)."""
    if len(embeddings) == 1:
        return [0]
    return list(
        map(int, leaves_list(linkage(torch.pdist(embeddings).numpy(), "average", optimal_ordering=True)))
    )


def _sample_seeds(weights: Tensor) -> Tensor:
    """Return up to `MAX_SEEDS` distinct rows, drawn in proportion to `weights` (N,)."""
    seed_count = min(MAX_SEEDS, int(weights.count_nonzero()))
    if seed_count == 0:
        return torch.empty(0, dtype=torch.long)
    return torch.multinomial(weights, seed_count, generator=torch.Generator().manual_seed(0))
