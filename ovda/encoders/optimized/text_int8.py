"""SigLIP's text transformer with 8-bit matmuls. It is not causal, so each prompt costs all 64 tokens."""

from typing import Any

import torch
from open_clip.transformer import TextTransformer
from torch import Tensor, nn

from ovda.encoders.optimized.vit import has_plain_blocks
from ovda.encoders.optimized.vit_int8 import Int8Block
from ovda.encoders.optimized.vit_parts import split_open_clip_block

CALIBRATION_SENTENCES = [
    "a photo of a bird.",
    "teapot",
    "a close-up of a rusty bicycle chain in the rain.",
    "northern lights",
    "a photo of a traffic light.",
    "an aerial view of 3 boats",
]


def supports_int8_text(text: Any) -> bool:
    return (
        type(text) is TextTransformer
        and (text.pool_type, text.attn_mask, text.cls_emb, text.use_pad_mask) == ("last", None, None, False)
        and isinstance(text.text_projection, nn.Linear)
        and has_plain_blocks(text.transformer)
    )


class Int8Text:
    """Maps token ids (B, T) to embeddings. Thread-safe."""

    @torch.no_grad()
    def __init__(self, text: Any, calibration_tokens: Tensor) -> None:
        self.text = text
        hidden = self._embed_tokens(calibration_tokens)
        self.blocks = [
            Int8Block(split_open_clip_block(block), hidden, calibration_tokens.numel())
            for block in text.transformer.resblocks
        ]

    def _embed_tokens(self, tokens: Tensor) -> Tensor:
        return self.text.token_embedding(tokens) + self.text.positional_embedding

    @torch.no_grad()
    def __call__(self, tokens: Tensor) -> Tensor:
        hidden = self._embed_tokens(tokens)
        for block in self.blocks:
            block.update_tokens(hidden)
        return self.text.text_projection(self.text.ln_final(hidden[:, -1]))
