"""Interprets soft prompts by their nearest vocabulary tokens, as UPL and CoOp do."""

from typing import Any

import polars as pl
import torch
from torch import Tensor

from ovda.encoders.text import TextTower

NEAREST_WORD_COUNT = 3


def find_nearest_words(text_tower: TextTower, context: Tensor) -> pl.DataFrame:
    """Return a row for each vector of `context` (P, L, W), with the tokens whose embeddings are nearest."""
    distances, tokens = torch.cdist(context.flatten(0, 1), text_tower.embedding.weight.cpu()).topk(
        NEAREST_WORD_COUNT, largest=False
    )
    tokenizer: Any = text_tower.tokenizer
    prompts, positions = torch.cartesian_prod(*(torch.arange(1, size + 1) for size in context.shape[:2])).T
    return pl.DataFrame(
        {
            "prompt": prompts.numpy(),
            "position": positions.numpy(),
            "words": [[tokenizer.decode([token]).strip() for token in row] for row in tokens.tolist()],
            "distance": distances[:, 0].numpy(),
        }
    )
