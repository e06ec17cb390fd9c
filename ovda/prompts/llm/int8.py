"""Replaces a language model's linear layers with 8-bit ones."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ovda.encoders.hardware import has_onednn
from ovda.encoders.optimized.int8 import Int8Linear

ROW_COUNT_HINT = 64
MODEL_TYPES = ("llama",)  # others may read a layer's weight directly, or call only some of their layers
CALIBRATION_CHAT = [
    {
        "role": "user",
        "content": 'We are looking at photos of plants. What does "oak tree" look like? '
        "Answer in one short sentence.",
    },
    {
        "role": "assistant",
        "content": "An oak tree is a tall plant with a thick, rough trunk, wide branches, "
        "lobed green leaves and small brown acorns.",
    },
]


class _QuantizedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, samples: Tensor) -> None:
        super().__init__()
        bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
        self._linear = Int8Linear(linear.weight, bias, samples, ROW_COUNT_HINT)

    def forward(self, activations: Tensor) -> Tensor:
        rows = activations.flatten(0, -2).clone()  # the layer overwrites its input
        return self._linear(self._linear.smooth(rows)).unflatten(0, activations.shape[:-1])


def supports_int8(model: Any) -> bool:
    """Return whether int8 applies. With native bf16, the model is loaded in that and stays so."""
    return (
        model.config.model_type in MODEL_TYPES and model.dtype == torch.float32 and has_onednn(model.device)
    )


@torch.inference_mode()
def quantize_decoder(model: Any, tokenizer: Any) -> None:
    """Quantise the layers of `model` below its output head, in place."""
    decoder, samples = model.get_decoder(), {}

    def record_input(name: str, module: nn.Module, inputs: tuple[Tensor]) -> None:
        samples[name] = inputs[0].flatten(0, -2)

    hooks = [
        module.register_forward_pre_hook(partial(record_input, name))
        for name, module in decoder.named_modules()
        if type(module) is nn.Linear
    ]
    decoder(**tokenizer.apply_chat_template(CALIBRATION_CHAT, return_tensors="pt"), use_cache=False)
    for hook in hooks:
        hook.remove()
    for name, rows in samples.items():
        decoder.set_submodule(name, _QuantizedLinear(decoder.get_submodule(name), rows))
