"""Replies from a local chat model, run with transformers."""

from collections.abc import Sequence
from typing import Any

import httpx2
import torch
import transformers
from huggingface_hub.errors import LocalEntryNotFoundError

from ovda.encoders.hardware import has_fast_bf16
from ovda.encoders.optimized.onednn import OneDnnLinear
from ovda.errors import InputError, TransientError, get_first_line
from ovda.prompts.llm.int8 import quantize_decoder, supports_int8
from ovda.prompts.llm.questions import Question
from ovda.prompts.llm.sampling import sample_replies

BATCH_SIZE = 64
MIN_ONEDNN_ROWS = 4  # with weights this large, oneDNN is the faster even for a few rows


class LocalModel:
    def __init__(self, name: str, device: torch.device, allow_int8: bool = True) -> None:
        fallback_dtype = torch.float32 if device.type == "cpu" else torch.float16
        dtype = torch.bfloat16 if has_fast_bf16(device) else fallback_dtype
        try:
            try:
                self.tokenizer, model = _load_model(name, dtype, local_files_only=True)
            except OSError, ValueError:  # download only if the model is not cached
                self.tokenizer, model = _load_model(name, dtype, local_files_only=False)
        except (OSError, ValueError, httpx2.HTTPError) as error:
            reason = get_first_line(error)
            if _is_network_error(error):
                raise TransientError(f"The language model {name} did not download: {reason}") from error
            raise InputError(f"Cannot load the language model {name}: {reason} Check prompts.llm.") from error
        self.model = model.to(device).eval()
        if allow_int8 and supports_int8(self.model):
            quantize_decoder(self.model, self.tokenizer)

    def __call__(self, questions: Sequence[Question]) -> list[str]:
        starts = range(0, len(questions), BATCH_SIZE)
        return [
            reply
            for start in starts
            for reply in self._generate_replies(questions[start : start + BATCH_SIZE])
        ]

    def _generate_replies(self, questions: Sequence[Question]) -> list[str]:
        prompts = self.tokenizer.apply_chat_template(
            [[{"role": "user", "content": question.text}] for question in questions],
            add_generation_prompt=True,
            enable_thinking=False,
        )["input_ids"]
        with OneDnnLinear(MIN_ONEDNN_ROWS):
            replies = sample_replies(self.model, prompts, [question.seed for question in questions])
        return self.tokenizer.batch_decode(replies, skip_special_tokens=True)


def _is_network_error(error: BaseException) -> bool:
    """transformers raises OSError for a wrong name too; only the cause tells them apart."""
    network_errors = (LocalEntryNotFoundError, httpx2.TransportError)
    return isinstance(error, network_errors) or isinstance(error.__cause__, network_errors)


def _load_model(name: str, dtype: torch.dtype, local_files_only: bool) -> tuple[Any, Any]:
    options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": local_files_only}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    if not tokenizer.chat_template:
        raise ValueError("It has no chat template; an instruction-tuned model is required.")
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **options)
