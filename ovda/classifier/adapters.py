"""Adapter heads: logits (N, C) from unit-length `features` (N, D) and trained `parameters`.

Saved classifiers refer to these adapters and their tensors, so neither the tensor names nor the arithmetic
may change.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

if TYPE_CHECKING:
    from ovda.encoders.text import TextChunk


Tensors = Mapping[str, Tensor]
TOKENS_PER_BATCH = 4096


def compute_residual_logits(features: Tensor, class_weights: Tensor, parameters: Tensors) -> Tensor:
    """Return CLIP-Adapter's logits. Without biases, they are invariant to the norm of `features`."""
    adapted = F.relu(F.linear(F.relu(F.linear(features, parameters["down"])), parameters["up"]))
    return F.normalize(torch.lerp(features, adapted, parameters["ratio"]), dim=1) @ class_weights.T


def compute_cache_logits(features: Tensor, class_weights: Tensor, parameters: Tensors) -> Tensor:
    """Return Tip-Adapter's logits: each cached key adds its affinity with the image to its class."""
    affinities = parameters["alpha"] * torch.exp(parameters["beta"] * (features @ parameters["keys"].T - 1))
    return (features @ class_weights.T).scatter_add(
        1, parameters["labels"].expand(features.shape[0], -1), affinities
    )


def compute_conditional_cosines(
    features: Tensor, text_chunks: Sequence[TextChunk], parameters: Tensors
) -> Tensor:
    """Return CoCoOp's cosines (N, C), with text embeddings whose context is conditioned on each image."""
    hidden = F.relu(F.linear(features, parameters["down"], parameters["down_bias"]))
    contexts = parameters["context"] + F.linear(hidden, parameters["up"], parameters["up_bias"])[:, None]
    cosines = []
    for token_count, encode_chunk in text_chunks:
        batch_size = max(1, TOKENS_PER_BATCH // token_count)
        pairs = zip(contexts.split(batch_size), features.split(batch_size), strict=True)
        cosines.append(
            torch.cat([(encode_chunk(context) @ batch[..., None])[..., 0] for context, batch in pairs])
        )
    return torch.cat(cosines, 1)


LOGIT_FUNCTIONS = {"residual": compute_residual_logits, "cache": compute_cache_logits}
"""The adapters that need no text tower. `class_weights` (C, D) include the logit scale."""
