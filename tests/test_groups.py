"""Groups of similar images for review."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from ovda.labeling.groups import MIN_RELATIVE_GAIN, UNCERTAINTY_FLOOR, order_by_similarity, propose_groups


def create_inputs(row_count, seed, answered_fraction):
    generator = torch.Generator().manual_seed(seed)
    embeddings = functional.normalize(torch.randn(row_count, 6, generator=generator), dim=1)
    probabilities, classes = (3 * torch.randn(row_count, 3, generator=generator)).softmax(1).topk(2)
    return embeddings, classes, probabilities, torch.rand(row_count, generator=generator) < answered_fraction


@given(st.integers(0, 40), st.integers(0, 100), st.sampled_from([0, 0.5, 1]))
def test_groups_partition_the_unanswered_rows_by_label(row_count, seed, answered_fraction):
    inputs = _, classes, _, is_answered = create_inputs(row_count, seed, answered_fraction)
    expected_rows = (~is_answered).nonzero()[:, 0].tolist()
    groups = propose_groups(*inputs, group_count=row_count, max_size=5)
    assert sorted(row for group in groups for row in group.rows) == expected_rows
    assert all(len(rows) <= 5 and set(classes[rows, 0].tolist()) == {label} for rows, label in groups)


@given(st.integers(1, 20), st.integers(0, 100))
def test_first_group_has_the_highest_gain_of_any_seed(row_count, seed):
    inputs = embeddings, classes, probabilities, _ = create_inputs(row_count, seed, 0)
    labels, margins = classes[:, 0].tolist(), (probabilities[:, 0] - probabilities[:, 1]).tolist()
    similarity = (embeddings @ embeddings.T).tolist()
    candidates = []
    for center in range(row_count):
        gains = {
            row: ((similarity[center][row] + 1) / 2) ** 2 * (1 + UNCERTAINTY_FLOOR - margins[row])
            for row in range(row_count)
            if labels[row] == labels[center]
        }
        rows = sorted(gains, key=gains.get, reverse=True)[:4]
        rows = [row for row in rows if gains[row] > MIN_RELATIVE_GAIN * gains[rows[0]]]
        candidates.append((sum(map(gains.get, rows)), sorted(rows)))
    [group] = propose_groups(*inputs, group_count=1, max_size=4)
    assert sorted(group.rows) == max(candidates)[1]


def test_similar_rows_are_adjacent():
    angles = torch.tensor([0.0, 2.1, 0.3, 1.0, 2.0, 0.1, 1.05, 2.4])
    order = order_by_similarity(torch.stack([angles.cos(), angles.sin()], 1))
    assert angles.argsort().tolist() in (order, order[::-1])
