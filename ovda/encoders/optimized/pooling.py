"""Single-query attention, for a ResNet's attention pool and a ViT's last block."""

import torch
from torch import Tensor


def attend_single_query(
    query: Tensor, tokens: Tensor, key_weight: Tensor, value_weight: Tensor, head_count: int
) -> Tensor:
    """Return the attention (B, D) of a projected `query` (B, D) over unprojected `tokens` (B, T, D).

    The key projection is applied to the query, and the value projection after pooling, so no token is
    projected. A key bias cancels in the softmax; the caller adds any value bias.
    """
    query = query.unflatten(1, (head_count, -1))
    projected_query = torch.einsum("bhe,hed->bhd", query, key_weight.unflatten(0, (head_count, -1)))
    weights = (projected_query @ tokens.mT * query.shape[-1] ** -0.5).softmax(-1)
    return torch.einsum(
        "bhd,hed->bhe", weights @ tokens, value_weight.unflatten(0, (head_count, -1))
    ).flatten(1)
