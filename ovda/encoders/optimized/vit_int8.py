"""The vision transformer with 8-bit matmuls. Residuals and the pooling stay in fp32."""

from functools import partial

import torch
from open_clip.transformer import QuickGELU
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.encoders.hardware import has_fast_bf16
from ovda.encoders.optimized.int8 import Int8Linear, IntegerMatmul, compute_weight_scales
from ovda.encoders.optimized.vit import QUICK_GELU_SLOPE, extract_patches
from ovda.encoders.optimized.vit_parts import BlockParts, ViTParts

SILU_LOWER_BOUND, GELU_LOWER_BOUND = -0.279, -0.171


class Int8ViT:
    """Maps unnormalised uint8 images (B, 3, H, W) to embeddings."""

    def __init__(
        self,
        parts: ViTParts,
        mean: Tensor,
        std: Tensor,
        calibration_images: Tensor,
        batch_size: int,
    ) -> None:
        """`mean` and `std` (3, 1, 1) normalise pixels in 0..255. `calibration_images` are uint8."""
        self.parts = parts
        row_count = batch_size * parts.token_count

        # Pixels are already 8-bit. Rounding the weights' cumulative sum moves the error to high frequencies,
        # where images have little energy.
        weight = (parts.patch_embedding.weight / std).flatten(1)
        scale = compute_weight_scales(weight)
        cumulative = (weight / scale[:, None]).cumsum(1).round()
        quantized_weight = cumulative.diff(dim=1, prepend=torch.zeros_like(cumulative[:, :1]))
        self.patch_embedding = IntegerMatmul(quantized_weight, scale, 128, row_count)
        self.patch_bias = (parts.patch_embedding.weight * (128 - mean) / std).sum((1, 2, 3))

        tokens = self._embed_pixels(calibration_images)
        self.blocks = [Int8Block(block, tokens, row_count) for block in parts.blocks]

    def _embed_pixels(self, pixels: Tensor) -> Tensor:
        patches = extract_patches(self.parts.patch_embedding, pixels)
        embedded = self.patch_embedding(patches.flatten(0, 1)).add_(self.patch_bias)
        return self.parts.build_tokens(embedded.unflatten(0, patches.shape[:2]))

    def __call__(self, pixels: Tensor) -> Tensor:
        tokens = self._embed_pixels(pixels)
        for block in self.blocks:
            block.update_tokens(tokens)
        return self.parts.pool_tokens(tokens)


class Int8Block:
    def __init__(self, block: BlockParts, tokens: Tensor, row_count: int) -> None:
        """Calibrate on `tokens` (B, T, D), and update them in place for the next block."""
        out, up, down = block.out_projection, block.up_projection, block.down_projection
        self.head_count = block.head_count
        self.attends_in_bf16 = has_fast_bf16(tokens.device) and tokens.is_cpu
        is_quick_gelu = isinstance(block.activation, QuickGELU)
        slope, lower_bound = (
            (QUICK_GELU_SLOPE, SILU_LOWER_BOUND) if is_quick_gelu else (1.0, GELU_LOWER_BOUND)
        )
        self.activation = partial(F.silu, inplace=True) if is_quick_gelu else block.activation

        residual = tokens.view(-1, tokens.shape[-1])
        normed = block.attention_norm(residual)
        self.qkv = _NormedLinear(
            block.attention_norm, *_build_qkv_projection(block, normed.mean(0)), normed, row_count
        )
        attended = self._attend(self.qkv(residual), len(tokens))
        self.out_projection = Int8Linear(out.weight, out.bias, attended, row_count)
        residual += self.out_projection(self.out_projection.smooth(attended))
        normed = block.mlp_norm(residual)
        self.up_projection = _NormedLinear(
            block.mlp_norm, up.weight * slope, up.bias * slope, normed, row_count
        )
        hidden = self.activation(self.up_projection(residual))
        self.down_projection = Int8Linear(down.weight / slope, down.bias, hidden, row_count, lower_bound)
        residual += self.down_projection(self.down_projection.smooth(hidden))

    def _attend(self, qkv: Tensor, image_count: int) -> Tensor:
        heads = qkv.view(image_count, len(qkv) // image_count, 3, self.head_count, -1).permute(2, 0, 3, 1, 4)
        if self.attends_in_bf16:  # the fused kernel takes nearly twice as long, in either type
            query, key, value = heads.to(torch.bfloat16, memory_format=torch.contiguous_format)
            attended = (query @ key.mT).softmax(-1) @ value
        else:
            query, key, value = heads
            attended = F.scaled_dot_product_attention(query, key, value, scale=1)
        return (
            attended.transpose(1, 2)
            .to(qkv.dtype, memory_format=torch.contiguous_format)
            .reshape(len(qkv), -1)
        )

    def update_tokens(self, tokens: Tensor) -> None:
        residual = tokens.view(-1, tokens.shape[-1])
        residual += self.out_projection(
            self.out_projection.smooth(self._attend(self.qkv(residual), len(tokens)))
        )
        residual += self.down_projection(
            self.down_projection.smooth(self.activation(self.up_projection(residual)))
        )


def _build_qkv_projection(block: BlockParts, mean_token: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weight and bias that give scaled queries, centred keys, and values.

    Softmax is invariant to a shift of all keys, and centring keeps the logits small enough for bf16.
    """
    (query, key, value), (query_bias, _, value_bias) = (
        tensor.chunk(3) for tensor in (block.qkv_weight, block.qkv_bias)
    )
    scale = (len(query) // block.head_count) ** -0.5
    weight = torch.cat([scale * query, key, value])
    return weight, torch.cat([scale * query_bias, -key @ mean_token, value_bias])


class _NormedLinear:
    """A layer norm and the following linear layer, with the smoothing folded into the norm's parameters."""

    def __init__(
        self, norm: nn.LayerNorm, weight: Tensor, bias: Tensor, samples: Tensor, row_count: int
    ) -> None:
        self.linear = Int8Linear(weight, bias, samples, row_count)
        self.norm_weight = norm.weight * self.linear.smoothing_scale
        self.norm_bias = norm.bias * self.linear.smoothing_scale + self.linear.offset
        self.eps = norm.eps

    def __call__(self, residual: Tensor) -> Tensor:
        return self.linear(
            F.layer_norm(residual, self.norm_weight.shape, self.norm_weight, self.norm_bias, self.eps)
        )
