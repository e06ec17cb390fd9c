"""Packs token sequences into a prefix tree for a causal transformer, with no padding or repeated prefix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# Attention is quadratic in the pack length; up to this length it costs less than the linear layers.
MAX_PACK_TOKENS = 384


@dataclass(frozen=True)
class Pack:
    tokens: Tensor
    """(T,) token ids, one for each distinct prefix of the sequences."""
    positions: Tensor
    """(T,) each token's index within its sequence."""
    attention_mask: Tensor
    """(T, T) the attention mask: a token attends to itself and its prefix."""
    end_indexes: Tensor
    """(S,) the index of each sequence's last token."""


def pack_sequences(sequences: Sequence[Sequence[int]], device: torch.device) -> Iterator[Pack]:
    """Yield packs of about `MAX_PACK_TOKENS` tokens that hold `sequences` in order."""
    nodes: dict[tuple[int, int], int] = {}  # (parent node, token) -> node
    ends: list[int] = []
    for sequence in sequences:
        node = -1
        for token in sequence:
            node = nodes.setdefault((node, token), len(nodes))
        ends.append(node)
        if len(nodes) >= MAX_PACK_TOKENS:
            yield _build_pack(list(nodes), ends, device)
            nodes, ends = {}, []
    if ends:
        yield _build_pack(list(nodes), ends, device)


def _build_pack(nodes: list[tuple[int, int]], ends: list[int], device: torch.device) -> Pack:
    visible = torch.eye(len(nodes), dtype=torch.bool)
    mask_rows = visible.numpy()
    for node, (parent, _) in enumerate(nodes):
        if parent >= 0:
            mask_rows[node] |= mask_rows[parent]
    tokens = torch.tensor([token for _, token in nodes])
    return Pack(*(tensor.to(device) for tensor in (tokens, visible.sum(1) - 1, visible, torch.tensor(ends))))
