"""The text tower of any open_clip model, for sentences and for soft prompts."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any

import torch
from open_clip.tokenizer import SimpleTokenizer
from open_clip.transformer import TextTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.encoders.hardware import has_onednn, map_on_cores
from ovda.encoders.optimized.onednn import OneDnnLinear
from ovda.encoders.optimized.packing import Pack, pack_sequences
from ovda.encoders.optimized.text_int8 import CALIBRATION_SENTENCES, Int8Text, supports_int8_text
from ovda.encoders.optimized.vit import has_plain_blocks
from ovda.errors import InputError

PADDED_BATCH_SIZE = 32

TextChunk = tuple[int, Callable[[Tensor], Tensor]]
"""The token count of consecutive sentences, and the function that encodes them.

It maps context vectors (P, L, W) to unit-length embeddings (P, sentences, D).
"""


class TextTower:
    def __init__(self, model: Any, tokenizer: Callable[[list[str]], Tensor]) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.text = getattr(model, "text", model)
        self.device: torch.device = next(model.parameters()).device
        clean_text = getattr(tokenizer, "clean_fn", None)
        if clean_text and clean_text("a/b") == "ab":  # SigLIP deletes punctuation, which would join the words
            vars(tokenizer)["clean_fn"] = lambda text: clean_text(text.replace("/", " "))
        self.context_length: int = tokenizer(["x"]).shape[1]
        self.can_pack = _is_plain_and_causal(self.text) and type(tokenizer) is SimpleTokenizer

    @property
    def embedding(self) -> nn.Embedding:
        token_embedding = getattr(self.text, "token_embedding", None)
        return self.text.transformer.get_input_embeddings() if token_embedding is None else token_embedding

    @torch.no_grad()
    def encode(self, sentences: list[str]) -> Tensor:
        """Return unit-length embeddings (S, D) on the CPU. The tokenizer truncates long sentences."""
        tokens = self.tokenizer(sentences)
        if self.can_pack:
            empty_context = torch.empty(1, 0, self.embedding.embedding_dim, device=self.device)
            # Sorting makes sentences with a common prefix adjacent.
            unique_tokens, inverse_indexes = tokens.unique(dim=0, return_inverse=True)
            chunks = self.split_chunks(unique_tokens)
            with OneDnnLinear():
                return torch.cat([encode_chunk(empty_context)[0].cpu() for _, encode_chunk in chunks])[
                    inverse_indexes
                ]
        batches = tokens.to(self.device).split(PADDED_BATCH_SIZE)
        with OneDnnLinear():
            return torch.cat([self.model.encode_text(batch, normalize=True).cpu() for batch in batches])

    def encode_approximately(self, sentences: list[str]) -> Tensor:
        """Like `encode`, but in int8 where that is faster. For SigLIP2, the cosine stays above 0.99."""
        if not (supports_int8_text(self.text) and has_onednn(self.device)):
            return self.encode(sentences)
        batches = self.tokenizer(sentences).split(len(CALIBRATION_SENTENCES))
        return F.normalize(torch.cat(list(map_on_cores(self._int8_text, batches, self.device))), dim=1)

    @cached_property
    def _int8_text(self) -> Int8Text:
        return Int8Text(self.text, self.tokenizer(CALIBRATION_SENTENCES))

    def find_unknown_names(self, names: Sequence[str]) -> list[str]:
        """Return the `names` of which an English-only tokenizer knows no word."""
        if not isinstance(self.tokenizer, SimpleTokenizer):
            return []
        tokens = self.tokenizer.encoder
        return [
            name
            for name in names
            if (words := re.findall(r"[^\W\d_]{2,}|[^\W\x00-\x7f]", name.lower()))
            and not any(word.isascii() and f"{word}</w>" in tokens for word in words)
        ]

    def tokenize(self, sentences: list[str]) -> Tensor:
        """Return token ids (S, T). Raise `InputError` if a sentence would be truncated."""
        self.check_lengths(sentences)
        return self.tokenizer(sentences)

    def check_lengths(self, sentences: list[str]) -> None:
        if truncated := self.find_truncated(sentences):
            raise InputError(
                f"The prompt {truncated[0][:120]!r} is too long for the model's "
                f"{self.context_length} tokens. Shorten the class name, the template or train.length."
            )

    def check_distinct(self, prompts: Mapping[str, Sequence[str]], model_name: str) -> None:
        """Raise `InputError` if the prompts of two classes give the same tokens."""
        # Tokenizing is slow, so all prompts are compared only where the first ones collide.
        names_by_tokens: dict[bytes, list[str]] = defaultdict(list)
        first_tokens = self.tokenizer([sentences[0] for sentences in prompts.values()]).numpy()
        for (name, sentences), tokens in zip(prompts.items(), first_tokens, strict=True):
            for other_name in names_by_tokens[tokens.tobytes()]:
                if self.tokenizer(list(sentences)).equal(self.tokenizer(list(prompts[other_name]))):
                    raise InputError(
                        f"The classes {other_name!r} and {name!r} give the same tokens in {model_name}, "
                        "so one could never be predicted. Spell out the difference, as in 'C sharp', "
                        "in the name or in the manifest's `wording`."
                    )
            names_by_tokens[tokens.tobytes()].append(name)

    def find_truncated(self, sentences: list[str]) -> list[str]:
        """Return the `sentences` that fill the context: appending a word does not change their tokens."""
        # An ASCII character is at most one token, so short sentences skip the slow tokenizer.
        sentences = [
            sentence
            for sentence in sentences
            if not sentence.isascii() or len(sentence) + 4 > self.context_length
        ]
        if not sentences:
            return []
        is_equal = self.tokenizer(sentences) == self.tokenizer([f"{sentence} x" for sentence in sentences])
        return list(compress(sentences, is_equal.all(1).tolist()))

    def tokenize_with_slots(self, prompt_names: Sequence[str], before: int, after: int) -> Tensor:
        """Return token ids (C, T) of "<context> name <context> .".

        The `before` + `after` context positions hold -1, -2, and so on.
        """
        x_tokens, y_tokens = (
            self.tokenize(
                [" ".join([*[word] * before, name, *[word] * after]) + "." for name in prompt_names]
            )
            for word in "xy"
        )
        self.check_distinct({name: [name] for name in prompt_names}, "this model's soft prompts")
        is_slot = x_tokens != y_tokens
        if (is_slot.sum(1) != before + after).any():
            raise InputError("This model's tokenizer does not support soft prompts. Choose another --model.")
        return torch.where(is_slot, -is_slot.cumsum(1), x_tokens)

    def split_chunks(self, tokens: Tensor) -> list[TextChunk]:
        """Split the encoding of `tokens` (S, T) into chunks of bounded size."""
        if self.can_pack:
            # The end token has the highest id, and under a causal mask nothing after it matters.
            sequences = [row[: row.index(max(row)) + 1] for row in tokens.tolist()]
            packs = pack_sequences(sequences, self.device)
            return [(len(pack.tokens), partial(self._encode_pack, pack)) for pack in packs]
        batches = tokens.to(self.device).split(PADDED_BATCH_SIZE)
        return [(batch.numel(), partial(self._encode_padded, batch)) for batch in batches]

    def _encode_pack(self, pack: Pack, context: Tensor) -> Tensor:
        text = self.text
        hidden = _fill_slots(self.embedding(pack.tokens.clamp(min=0)), pack.tokens, context)
        hidden = hidden + text.positional_embedding[pack.positions]
        *blocks, last_block = text.transformer.resblocks
        for block in blocks:
            hidden = hidden + block.attn(block.ln_1(hidden), attn_mask=pack.attention_mask)
            hidden = hidden + block.mlp(block.ln_2(hidden))
        normed = last_block.ln_1(hidden)
        hidden = hidden[:, pack.end_indexes] + last_block.attn(
            normed[:, pack.end_indexes], normed, normed, pack.attention_mask[pack.end_indexes]
        )
        hidden = hidden + last_block.mlp(last_block.ln_2(hidden))
        return F.normalize((text.ln_final(hidden) @ text.text_projection).float(), dim=-1)

    def _encode_padded(self, tokens: Tensor, context: Tensor) -> Tensor:
        """Run the model's `encode_text`, with `context` inserted by a hook on the token embedding."""

        def insert_context(module: nn.Module, inputs: Any, embedded: Tensor) -> Tensor:
            return _fill_slots(embedded[: len(tokens)], tokens, context).flatten(0, 1)

        # A slot's id must differ from the padding and end-of-text ids.
        placeholder_id = self.tokenizer(["x x x"])[0, 1].to(self.device)
        token_ids = torch.where(tokens < 0, placeholder_id, tokens).repeat(len(context), 1)
        with self.embedding.register_forward_hook(insert_context):
            return self.model.encode_text(token_ids, normalize=True).float().unflatten(0, (len(context), -1))


def _fill_slots(embedded: Tensor, tokens: Tensor, context: Tensor) -> Tensor:
    """Return P copies of `embedded` (..., W), with `context` (P, L, W) where `tokens` is negative."""
    filled = embedded.expand(len(context), *embedded.shape).clone()
    is_slot = tokens < 0
    filled[:, is_slot] = context[:, -1 - tokens[is_slot]].to(filled.dtype)
    return filled


def _is_plain_and_causal(text: Any) -> bool:
    pooling = text.pool_type if type(text) is TextTransformer else getattr(text, "text_pool_type", None)
    return (
        pooling == "argmax"
        and text.attn_mask is not None
        and getattr(text, "cls_emb", None) is None
        and isinstance(text.text_projection, nn.Parameter)
        and has_plain_blocks(text.transformer)
    )
