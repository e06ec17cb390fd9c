"""One view of open_clip's and timm's vision transformers, so that both run through the int8 blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from open_clip.transformer import ResidualAttentionBlock
from timm.layers.attention import Attention
from timm.layers.attention_pool import AttentionPoolLatent
from timm.layers.mlp import Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from ovda.encoders.optimized.pooling import attend_single_query
from ovda.encoders.optimized.vit import build_input_tokens, compute_class_embedding, is_plain_vit


class BlockParts(NamedTuple):
    """The layers of a pre-norm transformer block."""

    attention_norm: nn.LayerNorm
    qkv_weight: Tensor
    qkv_bias: Tensor
    head_count: int
    out_projection: nn.Linear
    mlp_norm: nn.LayerNorm
    up_projection: nn.Linear
    activation: nn.Module
    down_projection: nn.Linear


class ViTParts(NamedTuple):
    patch_embedding: nn.Conv2d
    token_count: int
    build_tokens: Callable[[Tensor], Tensor]
    """Maps the patch embedding's output without its bias (B, patches, W) to tokens (B, T, W)."""
    blocks: list[BlockParts]
    """Those that compute every token."""
    pool_tokens: Callable[[Tensor], Tensor]
    """Maps the output of `blocks` to embeddings (B, D)."""


def split_vit(visual: Any) -> ViTParts | None:
    """Return the parts of `visual`, or None if it is neither CLIP's standard ViT nor SigLIP's."""
    if is_plain_vit(visual):
        return ViTParts(
            visual.conv1,
            len(visual.positional_embedding),
            partial(build_input_tokens, visual),
            [split_open_clip_block(block) for block in visual.transformer.resblocks[:-1]],
            partial(compute_class_embedding, visual),
        )
    if not _is_siglip_vit(visual):
        return None
    trunk = visual.trunk
    return ViTParts(
        trunk.patch_embed.proj,
        trunk.pos_embed.shape[1],
        lambda patches: patches + (trunk.pos_embed + trunk.patch_embed.proj.bias),
        [_split_timm_block(block) for block in trunk.blocks],
        lambda tokens: visual.head(_pool_with_latent_query(trunk.attn_pool, trunk.norm(tokens))),
    )


def split_open_clip_block(block: ResidualAttentionBlock) -> BlockParts:
    attention, mlp = block.attn, block.mlp
    return BlockParts(
        block.ln_1, attention.in_proj_weight, attention.in_proj_bias, attention.num_heads, attention.out_proj,
        block.ln_2, mlp.c_fc, mlp.gelu, mlp.c_proj,
    )  # fmt: skip


def _split_timm_block(block: Any) -> BlockParts:
    attention, mlp = block.attn, block.mlp
    return BlockParts(
        block.norm1, attention.qkv.weight, attention.qkv.bias, attention.num_heads, attention.proj,
        block.norm2, mlp.fc1, mlp.act, mlp.fc2,
    )  # fmt: skip


def _is_siglip_vit(visual: Any) -> bool:
    """Return whether `visual` is a timm ViT with attention pooling and none of timm's optional layers."""
    if type(getattr(visual, "trunk", None)) is not VisionTransformer:
        return False
    trunk = visual.trunk
    return (
        type(trunk.attn_pool) is AttentionPoolLatent
        and trunk.num_prefix_tokens == 0
        and _are_identities(
            trunk.patch_embed.norm, trunk.norm_pre, trunk.fc_norm, trunk.head, trunk.attn_pool.q_norm
        )
        and all(map(_is_plain_timm_block, trunk.blocks))
    )


def _is_plain_timm_block(block: Any) -> bool:
    return (
        (type(block), type(block.attn), type(block.mlp)) == (Block, Attention, Mlp)
        and _are_identities(block.ls1, block.attn.q_norm, block.attn.norm, block.mlp.norm)
        and "GELU" in type(block.mlp.act).__name__
    )


def _are_identities(*layers: object) -> bool:
    return all(isinstance(layer, nn.Identity) for layer in layers)


def _pool_with_latent_query(pool: Any, tokens: Tensor) -> Tensor:
    key_weight, value_weight = pool.kv.weight.chunk(2)
    query = pool.q(pool.latent[0]).expand(len(tokens), -1)
    attended = attend_single_query(query, tokens, key_weight, value_weight, pool.num_heads)
    pooled = pool.proj(attended + pool.kv.bias.chunk(2)[1])
    return pooled + pool.mlp(pool.norm(pooled))
