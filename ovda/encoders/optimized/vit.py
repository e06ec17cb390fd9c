"""CLIP's vision transformer, optimised: the last block computes only the class token."""

from collections.abc import Callable

import torch
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, Transformer, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.encoders.optimized.pooling import attend_single_query

QUICK_GELU_SLOPE = 1.702  # QuickGELU(x) = SiLU(1.702 x) / 1.702, and SiLU is a single kernel


def is_plain_vit(visual: nn.Module) -> bool:
    """Return whether `visual` has the standard architecture that the optimised code assumes."""
    return (
        type(visual) is VisionTransformer
        and visual.pool_type == "tok"
        and visual.attn_pool is None
        and has_plain_blocks(visual.transformer)
    )


def has_plain_blocks(transformer: Transformer) -> bool:
    return all(
        type(block) is ResidualAttentionBlock
        and isinstance(block.ls_1, nn.Identity)
        and isinstance(block.mlp.gelu, QuickGELU | nn.GELU)
        for block in transformer.resblocks
    )


def extract_patches(patch_embedding: nn.Conv2d, images: Tensor) -> Tensor:
    """Return `images` (B, 3, H, W) as (B, patches, values), ordered like the patch embedding's weights."""
    height, width = patch_embedding.kernel_size
    tiles = images.unfold(2, height, height).unfold(3, width, width)
    return tiles.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)


def build_input_tokens(visual: VisionTransformer, embedded_patches: Tensor) -> Tensor:
    class_token = visual.class_embedding.expand(len(embedded_patches), 1, -1)
    return visual.ln_pre(torch.cat([class_token, embedded_patches.float()], 1) + visual.positional_embedding)


def apply_block(block: ResidualAttentionBlock, tokens: Tensor) -> Tensor:
    """Return `block(tokens)`, computed with kernels that are faster, especially in the backward pass."""
    attention, mlp = block.attn, block.mlp
    projected = F.linear(block.ln_1(tokens), attention.in_proj_weight, attention.in_proj_bias)
    query, key, value = projected.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4).unbind()
    # On a CPU, the fused kernel's backward pass takes three to seven times as long.
    if tokens.is_cpu and torch.is_grad_enabled():
        attended = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    else:
        attended = F.scaled_dot_product_attention(query, key, value)
    tokens = tokens + attention.out_proj(attended.transpose(1, 2).flatten(2))
    if not isinstance(mlp.gelu, QuickGELU):
        return tokens + mlp(block.ln_2(tokens))
    slope = QUICK_GELU_SLOPE
    hidden = F.silu(F.linear(slope * block.ln_2(tokens), mlp.c_fc.weight, slope * mlp.c_fc.bias))
    return tokens.add(F.linear(hidden, mlp.c_proj.weight, slope * mlp.c_proj.bias), alpha=1 / slope)


def compute_class_embedding(visual: VisionTransformer, tokens: Tensor) -> Tensor:
    """Return the class token (B, D) of `tokens` (B, T, W) after the last block and the projection."""
    block = visual.transformer.resblocks[-1]
    query_weight, key_weight, value_weight = block.attn.in_proj_weight.chunk(3)
    query_bias, _, value_bias = block.attn.in_proj_bias.chunk(3)
    normed = block.ln_1(tokens)
    query = F.linear(normed[:, 0], query_weight, query_bias)
    pooled = attend_single_query(query, normed, key_weight, value_weight, block.attn.num_heads) + value_bias
    class_token = tokens[:, 0] + block.attn.out_proj(pooled)
    class_token = class_token + block.mlp(block.ln_2(class_token))
    return visual.ln_post(class_token) @ visual.proj


def build_fast_vit(visual: VisionTransformer, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """Return a function from normalised images to embeddings, with matmuls in `dtype` and fp32 residuals."""

    def forward(images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, dtype, enabled=dtype != torch.float32):
            patches = F.linear(extract_patches(visual.conv1, images), visual.conv1.weight.flatten(1))
            tokens = build_input_tokens(visual, patches)
            for block in visual.transformer.resblocks[:-1]:
                tokens = apply_block(block, tokens)
        return compute_class_embedding(visual, tokens)

    return forward
