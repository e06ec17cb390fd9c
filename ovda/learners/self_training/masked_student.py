"""MUST's student: it also trains its head, and reconstructs masked patches."""

import math
import random

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.encoders.optimized.vit import apply_block, build_input_tokens, extract_patches
from ovda.learners.seeds import create_generator
from ovda.learners.self_training.data import EncoderTrainingData
from ovda.learners.self_training.student import Student

INITIAL_STD = 0.02


class MaskedStudent(Student):
    def __init__(
        self,
        data: EncoderTrainingData,
        head: Tensor,
        mask_ratio: float,
        block_pixels: int,
        alignment_weight: float,
    ) -> None:
        super().__init__(data, head)
        self.mask_ratio, self.alignment_weight = mask_ratio, alignment_weight
        self.block_size = max(1, round(block_pixels / self.visual.patch_size[0]))
        width, patch_length = self.visual.conv1.weight.flatten(1).shape
        initial_weights = INITIAL_STD * torch.randn(
            patch_length + 1, width, generator=create_generator(data.seed, "decoder")
        )
        self.mask_token = nn.Parameter(initial_weights[0].clone())
        self.decoder_weight = nn.Parameter(initial_weights[1:].clone())
        self.decoder_bias = nn.Parameter(torch.zeros(patch_length))
        self.patch_norm = nn.LayerNorm(width)
        self.to(self.head.device).requires_grad_()

    def forward(self, pixels: Tensor, seeds: list[str]) -> tuple[Tensor, Tensor]:
        visual = self.visual
        patches = extract_patches(visual.conv1, self.normalize_pixels(pixels))
        masks = [
            create_block_mask(visual.grid_size, self.block_size, self.mask_ratio, seed) for seed in seeds
        ]
        is_masked = torch.stack(masks).to(patches.device)
        with torch.autocast(patches.device.type, self.dtype, enabled=self.dtype != torch.float32):
            embedded = F.linear(patches, visual.conv1.weight.flatten(1))
            tokens = build_input_tokens(visual, torch.where(is_masked[..., None], self.mask_token, embedded))
            for block in visual.transformer.resblocks:
                tokens = apply_block(block, tokens)
        features = F.normalize(visual.ln_post(tokens[:, 0]) @ visual.proj, dim=1)

        image_indexes, patch_indexes = is_masked.nonzero(as_tuple=True)
        masked_tokens = self.patch_norm(tokens[image_indexes, 1 + patch_indexes])
        pixel_error = (
            (
                F.linear(masked_tokens, self.decoder_weight, self.decoder_bias)
                - patches[image_indexes, patch_indexes]
            )
            .abs()
            .mean(1)
        )
        distance = (F.normalize(masked_tokens @ visual.proj, dim=1) - features[image_indexes]).square().sum(1)
        losses = pixel_error.new_zeros(is_masked.shape).index_put(
            (image_indexes, patch_indexes), pixel_error + self.alignment_weight * distance
        )
        return self.compute_logits(features), losses.sum(1) / is_masked.sum(1)


def create_block_mask(grid: tuple[int, int], block_size: int, ratio: float, seed: str) -> Tensor:
    """Return a flat patch mask of `ratio` of the blocks, rounded up.

    A block's side is `block_size` patches.
    """
    row_count, column_count = (math.ceil(side / block_size) for side in grid)
    block_mask = torch.zeros(row_count * column_count, dtype=torch.bool)
    block_mask[
        random.Random(f"{seed}/mask").sample(range(len(block_mask)), math.ceil(ratio * len(block_mask)))
    ] = True
    patch_mask = (
        block_mask.view(row_count, column_count)
        .repeat_interleave(block_size, 0)
        .repeat_interleave(block_size, 1)
    )
    return patch_mask[: grid[0], : grid[1]].flatten()
