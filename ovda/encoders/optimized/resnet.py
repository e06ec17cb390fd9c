"""CLIP's ResNet with folded batch norms, channels-last layout and single-query attention pooling."""

from copy import deepcopy
from itertools import pairwise
from typing import cast

import torch
from open_clip.modified_resnet import ModifiedResNet
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.encoders.hardware import has_fast_bf16
from ovda.encoders.optimized.pooling import attend_single_query


class FastResNet:
    """Maps normalised images (B, 3, H, W) to embeddings. The trunk runs in `dtype`, the pool in fp32."""

    def __init__(self, visual: ModifiedResNet, dtype: torch.dtype, trainable: bool) -> None:
        self.dtype = dtype
        self.pool = visual.attnpool
        shared_tensors = {id(tensor): tensor for tensor in [*visual.parameters(), *visual.buffers()]}
        self.trunk = nn.Sequential(
            *(deepcopy(layer, shared_tensors) for layer in visual.children() if layer is not visual.attnpool)
        )
        _fold_batch_norms(self.trunk, dtype, trainable)

    def __call__(self, images: Tensor) -> Tensor:
        feature_maps = self.trunk(images.to(self.dtype, memory_format=torch.channels_last))
        tokens = feature_maps.float().flatten(2).mT
        pool = self.pool
        tokens = torch.cat([tokens.mean(1, keepdim=True), tokens], 1) + pool.positional_embedding
        query = pool.q_proj(tokens[:, 0])
        pooled = attend_single_query(query, tokens, pool.k_proj.weight, pool.v_proj.weight, pool.num_heads)
        return pool.c_proj(pooled + pool.v_proj.bias)


class _FoldedConv2d(nn.Module):
    """A convolution and the batch norm after it, with fixed statistics, as one convolution.

    In training they are folded at every call, which costs far less than normalising the activations.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, dtype: torch.dtype, trainable: bool) -> None:
        super().__init__()
        self.conv, self.norm, self.dtype = conv, norm, dtype
        self._padding = cast(tuple[int, int], conv.padding)
        # Some biases cancel a large mean, so rounding them costs more than all other rounding together.
        # oneDNN takes them in fp32.
        self._has_fp32_bias = (
            dtype == torch.bfloat16 and conv.weight.is_cpu and has_fast_bf16(conv.weight.device)
        )
        self._folded_weights = None if trainable else self._fold_weights()

    def forward(self, feature_maps: Tensor) -> Tensor:
        weight, bias = self._folded_weights or self._fold_weights()
        if self._has_fp32_bias:
            return torch.mkldnn_convolution(
                feature_maps, weight, bias, self._padding, self.conv.stride, (1, 1), 1
            )
        return F.conv2d(feature_maps, weight, bias.to(self.dtype), self.conv.stride, self._padding)

    def _fold_weights(self) -> tuple[Tensor, Tensor]:
        norm = self.norm
        assert norm.running_mean is not None
        assert norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight = (self.conv.weight * scale.view(-1, 1, 1, 1)).to(
            self.dtype, memory_format=torch.channels_last
        )
        return weight, norm.bias - norm.running_mean * scale


def _fold_batch_norms(module: nn.Module, dtype: torch.dtype, trainable: bool) -> None:
    """Fold in place. In this architecture, each batch norm is declared directly after its convolution."""
    children = list(module.named_children())
    for (conv_name, conv), (norm_name, norm) in pairwise(children):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(module, conv_name, _FoldedConv2d(conv, norm, dtype, trainable))
            setattr(module, norm_name, nn.Identity())
    for _, child in children:
        _fold_batch_norms(child, dtype, trainable)
