"""Converts DINOv2's weights to open_clip's vision transformer, which has optimised implementations."""

from collections.abc import Mapping
from typing import Any

import torch
from open_clip.transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.images.preprocessing import Preprocessing

# 12 x 12 patches. DINOv2 was trained on 98 and 224 px, and 224 px takes twice as long as this.
PREPROCESSING = Preprocessing(size=(168, 168), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def convert_to_open_clip(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> VisionTransformer:
    """Return a ViT that outputs the class token, from transformers' `Dinov2Model` `config` and `weights`."""
    width, image_size = config["hidden_size"], PREPROCESSING.size[0]
    visual = VisionTransformer(
        image_size=image_size,
        patch_size=config["patch_size"],
        width=width,
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        mlp_ratio=config["mlp_ratio"],
        output_dim=width,
        no_ln_pre=True,
        norm_layer=lambda size: nn.LayerNorm(size, eps=config["layer_norm_eps"]),
    )
    state = {
        "class_embedding": weights["embeddings.cls_token"].flatten(),
        "positional_embedding": _resize_position_embeddings(weights, image_size // config["patch_size"]),
        "conv1.weight": weights["embeddings.patch_embeddings.projection.weight"],
        "proj": torch.eye(width),
    }
    for parameter_name in ("weight", "bias"):
        state[f"ln_post.{parameter_name}"] = weights[f"layernorm.{parameter_name}"]
        for layer_index in range(config["num_hidden_layers"]):
            block = _convert_block(weights, f"encoder.layer.{layer_index}", parameter_name)
            state |= {f"transformer.resblocks.{layer_index}.{name}": tensor for name, tensor in block.items()}
    visual.load_state_dict(state)
    return visual


def _resize_position_embeddings(weights: Mapping[str, Tensor], grid_size: int) -> Tensor:
    """Return position embeddings (1 + `grid_size`**2, W).

    They include the patch embedding's bias, which open_clip lacks.
    """
    positions = weights["embeddings.position_embeddings"][0].float()
    source_grid_size = round((len(positions) - 1) ** 0.5)
    patches = F.interpolate(
        positions[1:].T.reshape(1, -1, source_grid_size, source_grid_size),
        (grid_size, grid_size),
        mode="bicubic",
    )
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    return torch.cat([positions[:1], patches[0].flatten(1).T + bias])


def _convert_block(weights: Mapping[str, Tensor], prefix: str, parameter_name: str) -> dict[str, Tensor]:
    """Return a block's weights or biases, with each LayerScale folded into the preceding linear layer."""

    def get_tensor(name: str) -> Tensor:
        return weights[f"{prefix}.{name}.{parameter_name}"]

    def fold_layer_scale(name: str, scale_index: int) -> Tensor:
        return torch.einsum(
            "o...,o->o...", get_tensor(name), weights[f"{prefix}.layer_scale{scale_index}.lambda1"]
        )

    projections = [get_tensor(f"attention.attention.{name}") for name in ("query", "key", "value")]
    return {
        f"ln_1.{parameter_name}": get_tensor("norm1"),
        f"attn.in_proj_{parameter_name}": torch.cat(projections),
        f"attn.out_proj.{parameter_name}": fold_layer_scale("attention.output.dense", 1),
        f"ln_2.{parameter_name}": get_tensor("norm2"),
        f"mlp.c_fc.{parameter_name}": get_tensor("mlp.fc1"),
        f"mlp.c_proj.{parameter_name}": fold_layer_scale("mlp.fc2", 2),
    }
