"""Builds the questions for a language model, and cleans its replies."""

import re
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

from ovda.datasets.class_names import normalize_name
from ovda.io.hashing import compute_cache_key

QUESTIONS = (
    'What does "{}" look like?',
    'Describe the shape and the visible parts of "{}".',
    'What do you see in a photo of "{}"?',
    'Define "{}" by its appearance.',
)
MIN_WORDS, MAX_WORDS = 3, 30


class Question(NamedTuple):
    text: str
    seed: int


def describe_domain(prompt_name: str, prompt_names: Iterable[str], max_count: int) -> str:
    """Return a domain that lists `max_count` of the other `prompt_names`, or "" if it would list none.

    They are chosen by hash, so the order of the classes has no effect, and a new class seldom has one.
    """
    others = sorted(set(prompt_names) - {prompt_name}, key=compute_cache_key)[:max_count]
    return f"photos of related things, such as {', '.join(others)} and {prompt_name}" if others else ""


def build_questions(prompt_name: str, domain: str, count: int, seed: int) -> list[Question]:
    """Return `count` seeded questions. The list for a smaller `count` is a prefix of it."""
    context = f"We are looking at {domain}. " if domain else ""
    return [
        Question(
            f"{context}{QUESTIONS[index % len(QUESTIONS)].format(prompt_name)} Answer in one short sentence.",
            int(compute_cache_key(seed, prompt_name, index)[:7], 16),
        )
        for index in range(count)
    ]


def is_empty_reply(reply: str) -> bool:
    """Return whether `reply` is blank or has only reasoning, markup or a preamble."""
    return not _extract_first_sentence(reply)


def clean_responses(replies: Iterable[str]) -> list[str]:
    """Return the first sentence of each reply, omitting empty, repetitive and duplicate ones."""
    sentences: dict[str, str] = {}
    for reply in replies:
        words = _extract_first_sentence(reply).split()[:MAX_WORDS]
        distinct_words = {word.casefold() for word in words if re.search(r"\w", word)}
        if len(distinct_words) >= max(MIN_WORDS, len(words) / 2):
            sentence = " ".join(words).rstrip(".,;:") + "."
            sentences.setdefault(normalize_name(sentence), sentence)
    return list(sentences.values())


def prepend_templates(descriptions: Iterable[str], templates: Sequence[str]) -> list[str]:
    """Return `descriptions`, each prefixed with one of the filled `templates`, so that it names its class."""
    return [
        f"{template.rstrip('. ')}. {description}"
        for template, description in zip(cycle(templates), descriptions)
    ]


def _extract_first_sentence(reply: str) -> str:
    text = re.sub(r"<think>.*?(</think>|$)", "", reply, flags=re.DOTALL)
    text = re.sub(r"[*#`\"“”]|^\s*(\d+[.)]|-)\s", "", text, flags=re.MULTILINE)
    # A line that ends in a colon is a preamble.
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.endswith(":")]
    return re.split(r"(?<=[.!?])\s", lines[0])[0] if lines else ""
