"""An ensemble of independent soft prompts, evaluated together through the frozen text tower."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from ovda.learners.frozen.feature_learner import FeatureTrainingData
from ovda.learners.frozen.trainer import Parameters
from ovda.learners.seeds import create_generator

INITIAL_STD = 0.02
# Tokens per backward pass. Each has about 0.5 MB of activations in OpenAI's base text tower.
CPU_TOKENS_PER_PASS, ACCELERATOR_TOKENS_PER_PASS = 1536, 6144


def initialize_context(seed: int, prompt_index: int, length: int, width: int) -> Tensor:
    return INITIAL_STD * torch.randn(length, width, generator=create_generator(seed, prompt_index, "context"))


class PromptEnsemble:
    def __init__(self, data: FeatureTrainingData, tokens: Tensor, prompt_count: int) -> None:
        """`tokens` (C, T) holds each class's prompt, with -1, -2, ... at the context's positions."""
        self._data, self._device = data, data.text_tower.device
        self._chunks = data.text_tower.split_chunks(tokens)
        max_tokens = CPU_TOKENS_PER_PASS if self._device.type == "cpu" else ACCELERATOR_TOKENS_PER_PASS
        tokens_per_prompt = sum(token_count for token_count, _ in self._chunks)
        group_size = max(1, max_tokens // tokens_per_prompt)
        self._groups = [slice(start, start + group_size) for start in range(0, prompt_count, group_size)]
        self._recomputes_activations = (
            tokens_per_prompt > 4 * max_tokens
        )  # activation checkpointing, for many classes

    def compute_losses(self, features: Tensor, labels: Tensor, parameters: Parameters) -> Iterator[Tensor]:
        """Yield the P prompts' cross-entropies on `features` (P, B, D) and `labels` (P, B), by group."""
        for group in self._groups:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._data.mixed_precision):
                class_features = self._encode_group(parameters["context"][group])
            logits = self._data.logit_scale * class_features @ features[group].mT
            yield F.cross_entropy(logits, labels[group], reduction="none").mean(1)

    @torch.no_grad()
    def encode_classes(self, context: Tensor) -> Tensor:
        """Return unit class features (P, C, D) on the CPU, for `context` (P, L, W)."""
        return torch.cat(
            [self._encode_group(context[group].to(self._device)) for group in self._groups]
        ).cpu()

    def _encode_group(self, context: Tensor) -> Tensor:
        if self._recomputes_activations and context.requires_grad:
            return torch.cat(
                [checkpoint(encode, context, use_reentrant=False) for _, encode in self._chunks], 1
            )
        return torch.cat([encode(context) for _, encode in self._chunks], 1)
