"""A local language model's descriptions, against transformers' batched `generate` on the same questions."""

import argparse
import time
from collections.abc import Sequence

import torch

from benchmarks.common import describe_hardware
from benchmarks.imagenet import CLASS_NAMES
from ovda.encoders.hardware import select_device
from ovda.prompts.llm.local import LocalModel
from ovda.prompts.llm.questions import Question, build_questions
from ovda.prompts.llm.sampling import MAX_NEW_TOKENS, TEMPERATURE, TOP_K
from ovda.prompts.settings import PromptSettings

BASELINE_BATCH_SIZE = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=31)
    args, settings, device = parser.parse_args(), PromptSettings(), select_device("auto")
    names = CLASS_NAMES[400::19][: args.classes]
    questions = [
        question
        for name in names
        for question in build_questions(name, "photos of everyday objects and places", settings.count, 0)
    ]

    start = time.monotonic()
    LocalModel(settings.llm, device)(questions)
    our_seconds, start = time.monotonic() - start, time.monotonic()
    model = LocalModel(settings.llm, device, allow_int8=False)
    load_seconds, start = time.monotonic() - start, time.monotonic()
    timed_questions = questions[:BASELINE_BATCH_SIZE]
    generate_baseline(model, timed_questions)
    baseline_seconds = load_seconds + (time.monotonic() - start) * len(questions) / len(timed_questions)
    print(f"\n{len(questions)} replies of {settings.llm} on {describe_hardware()}")
    print(f"ovda {our_seconds:.0f} s, stock {baseline_seconds:.0f} s: {baseline_seconds / our_seconds:.1f}x")


@torch.inference_mode()
def generate_baseline(model: LocalModel, questions: Sequence[Question]) -> None:
    model.tokenizer.padding_side = "left"
    chats = [[{"role": "user", "content": question.text}] for question in questions]
    inputs = model.tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    model.model.generate(
        **inputs.to(model.model.device),
        do_sample=True,
        temperature=TEMPERATURE,
        top_k=TOP_K,
        max_new_tokens=MAX_NEW_TOKENS,
        cache_implementation="static",
        disable_compile=True,
    )


if __name__ == "__main__":
    main()
