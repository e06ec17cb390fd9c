"""The optimiser of encoder training: AdamW with layer-wise decay, warm-up and a cosine schedule."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import nn

# A residual block of open_clip's or timm's ViT or ResNet, or of a network in stages.
BLOCK_PATTERN = re.compile(
    r"visual\.(?:trunk\.)?(?:transformer\.resblocks|blocks|layer\d|stages\.\d+\.blocks)\.\d+\."
)
# The layers after the last block. The order of parameters does not show that: `proj` comes first in a ViT.
OUTPUT_PATTERN = re.compile(r"visual\.(?:trunk\.)?(?:proj$|(?:ln_post|attn_?pool|head|norm|fc_norm)\.)")


def create_optimizer(student: nn.Module, weight_decay: float, layer_decay: float) -> torch.optim.AdamW:
    """Return AdamW, without weight decay on gains and biases. Each group has an `lr_scale`."""
    trainable = {name: parameter for name, parameter in student.named_parameters() if parameter.requires_grad}
    groups = defaultdict(list)
    for parameter, depth in zip(trainable.values(), compute_layer_depths(list(trainable)), strict=True):
        parameter.grad = torch.zeros_like(parameter)  # all-reduce needs it even if the shard is empty
        groups[layer_decay**depth, weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return torch.optim.AdamW(
        [
            {"params": parameters, "lr_scale": lr_scale, "weight_decay": group_decay}
            for (lr_scale, group_decay), parameters in groups.items()
        ],
        fused=True,
    )


def compute_layer_depths(parameter_names: Sequence[str]) -> list[int]:
    """Return each parameter's distance from the output, in blocks.

    It is 0 after the last block and outside `visual`, 1 in the last block, and largest in the embeddings.
    In a network without recognised blocks, it is 0 everywhere.
    """
    blocks = [match[0] if (match := BLOCK_PATTERN.match(name)) else None for name in parameter_names]
    depths = {block: depth for depth, block in enumerate(reversed(dict.fromkeys(filter(None, blocks))), 1)}

    def get_depth(name: str, block: str | None) -> int:
        if block:
            return depths[block]
        is_input = bool(depths) and name.startswith("visual.") and not OUTPUT_PATTERN.match(name)
        return len(depths) + 1 if is_input else 0

    return list(map(get_depth, parameter_names, blocks, strict=True))


def compute_schedule_factor(start: float, end: float, warmup: float) -> float:
    """Return the learning rate's factor for the step from `start` to `end`, as fractions of all training.

    It is a cosine decay, times a linear ramp over the first `warmup` of training.
    """
    return (1 + math.cos(math.pi * start)) / 2 * (end / warmup if end < warmup else 1)
