"""Samples replies from a causal language model, without the work that transformers' `generate` repeats.

The common prefix and each distinct prompt are computed once, and a finished reply leaves the batch.
"""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

MAX_NEW_TOKENS = 32
TEMPERATURE, TOP_K = 0.7, 40


class _Batch:
    """Token sequences with their key-value cache, and the `logits` (B, V) of each one's next token."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache: Any = None
        self._mask = torch.empty(1, 0, dtype=torch.long, device=model.device)

    def append_tokens(self, tokens: Sequence[Sequence[int]]) -> None:
        """Extend each row. Shorter extensions are padded on the left, and the padding is masked."""
        padded = pad_sequence(list(map(torch.tensor, tokens)), True, -1, "left").to(self._model.device)
        self._mask = torch.cat([self._mask, padded >= 0], 1)
        output = self._model(
            input_ids=padded.clamp(min=0),
            attention_mask=self._mask,
            position_ids=F.relu(self._mask.cumsum(1) - 1)[:, -padded.shape[1] :],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache, self.logits = output.cache, output.logits[:, -1].float()

    def select_rows(self, rows: Sequence[int]) -> None:
        """`rows` may repeat an index."""
        indexes = torch.tensor(rows, device=self._model.device)
        self._cache.reorder_cache(indexes)
        self._mask, self.logits = self._mask[indexes], self.logits[indexes]


@torch.inference_mode()
def sample_replies(model: Any, prompts: Sequence[Sequence[int]], seeds: Sequence[int]) -> list[list[int]]:
    """Return the token ids of a reply to each of `prompts`. A reply does not depend on its batch."""
    batch, distinct_prompts = _Batch(model), list(dict.fromkeys(map(tuple, prompts)))
    # A chat template gives all prompts a first token in common, and each keeps at least its last.
    prefix = commonprefix([prompt[:-1] for prompt in distinct_prompts])  # noqa: RUF071
    batch.append_tokens([prefix])
    batch.select_rows([0] * len(distinct_prompts))
    batch.append_tokens([prompt[len(prefix) :] for prompt in distinct_prompts])
    batch.select_rows([distinct_prompts.index(tuple(prompt)) for prompt in prompts])

    end_tokens = torch.tensor(model.generation_config.eos_token_id).view(-1).tolist()
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    replies: list[list[int]] = [[] for _ in prompts]
    active = list(range(len(prompts)))
    for reply_length in range(1, MAX_NEW_TOKENS + 1):
        tokens = sample_tokens(batch.logits, [generators[index] for index in active]).tolist()
        for index, token in zip(active, tokens, strict=True):
            replies[index].append(token)
        rows = [row for row, token in enumerate(tokens) if token not in end_tokens]
        if not rows or reply_length == MAX_NEW_TOKENS:
            break
        if len(rows) < len(active):
            batch.select_rows(rows)
        active = [active[row] for row in rows]
        batch.append_tokens([[tokens[row]] for row in rows])
    return replies


def sample_tokens(logits: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
    """Return a top-k sample (B,) from each row of `logits` (B, V), with that row's generator."""
    # Gumbel-max trick: the argmax of the logits plus Gumbel noise is a sample from their softmax.
    uniform = torch.stack([torch.rand(logits.shape[1], generator=generator) for generator in generators])
    values, tokens = logits.topk(TOP_K, dim=1)
    scores = values / TEMPERATURE - (-uniform.to(logits.device).gather(1, tokens).log()).log()
    return tokens.gather(1, scores.argmax(1, keepdim=True))[:, 0]
