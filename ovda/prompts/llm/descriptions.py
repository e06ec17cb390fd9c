"""Generates class descriptions with a language model, and caches them by class."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

from pydantic import Field

from ovda.encoders.hardware import select_device
from ovda.io.hashing import compute_cache_key
from ovda.io.parallel import map_ordered
from ovda.io.terminal import create_progress_bar
from ovda.prompts.llm.questions import Question, build_questions, is_empty_reply
from ovda.prompts.settings import PromptSettings
from ovda.store.records import Record
from ovda.store.store import Store

CONCURRENT_REQUESTS = 4


class _ReplyRecord(Record):
    wording: str
    """The class's prompt name."""
    replies: dict[str, str]
    """By the question's cache key, so that a larger `prompts.count` generates only the additional replies."""
    empty_counts: dict[str, int] = Field(default_factory=dict)
    """How often each question got an empty reply."""

    def add_reply(self, key: str, reply: str) -> None:
        if is_empty_reply(reply):
            self.empty_counts[key] = self.empty_counts.get(key, 0) + 1
        else:
            self.replies[key] = reply

    def with_retry_seed(self, question: Question) -> Question:
        """Return `question` with a later seed after two empty replies, since a third is then likely."""
        offset = max(0, self.empty_counts.get(compute_cache_key(question), 0) - 1)
        return question._replace(seed=question.seed + offset)


class _Generator(NamedTuple):
    generate: Callable[[Sequence[Question]], list[str]]
    class_batch_size: int
    worker_count: int


def generate_descriptions(
    domains: Mapping[str, str],
    settings: PromptSettings,
    seed: int,
    store: Store,
    device: str,
    ignore_cache: bool,
) -> tuple[dict[str, list[str]], int]:
    """Return the replies by prompt name, and the number that were generated and not read from the cache.

    `domains` maps each prompt name to the domain that its questions state.
    """
    prompt_names = list(domains)
    llm_identity = settings.get_llm_identity()
    paths = {
        name: f"descriptions/{compute_cache_key(llm_identity, domains[name], seed, name)}.json"
        for name in prompt_names
    }
    questions = {name: build_questions(name, domains[name], settings.count, seed) for name in prompt_names}
    records = {name: _read_replies(store, path, name, ignore_cache) for name, path in paths.items()}
    missing_questions = {
        name: [question for question in questions[name] if compute_cache_key(question) not in record.replies]
        for name, record in records.items()
    }

    if pending_names := [name for name in prompt_names if missing_questions[name]]:
        generator = _create_generator(settings, device)

        def describe_classes(batch_names: Sequence[str]) -> int:
            batch = [
                (records[name], question) for name in batch_names for question in missing_questions[name]
            ]
            replies = generator.generate([record.with_retry_seed(question) for record, question in batch])
            for (record, question), reply in zip(batch, replies, strict=True):
                record.add_reply(compute_cache_key(question), reply)
            for name in batch_names:  # saved per batch, so that a later failure loses none
                store.write_record(paths[name], records[name])
            return len(batch_names)

        with create_progress_bar("prompts", len(pending_names), "classes") as progress_bar:
            batches = batched(pending_names, generator.class_batch_size)
            for class_count in map_ordered(describe_classes, batches, generator.worker_count):
                progress_bar.update(class_count)
    replies = {
        name: [record.replies.get(compute_cache_key(question), "") for question in questions[name]]
        for name, record in records.items()
    }
    return replies, sum(map(len, missing_questions.values()))


def _read_replies(store: Store, path: str, prompt_name: str, ignore_cache: bool) -> _ReplyRecord:
    record = _ReplyRecord(wording=prompt_name, replies={})
    if not ignore_cache and (stored := store.read_record(path, _ReplyRecord)):
        record.empty_counts = stored.empty_counts
        for key, reply in stored.replies.items():  # version 0.1.0 also stored empty ones
            record.add_reply(key, reply)
    return record


def _create_generator(settings: PromptSettings, device: str) -> _Generator:
    """Import only the client that `settings` selects, since each takes seconds to import."""
    if settings.endpoint:
        from ovda.prompts.llm.endpoint import Endpoint

        return _Generator(Endpoint(settings), 1, CONCURRENT_REQUESTS)
    from ovda.prompts.llm.local import BATCH_SIZE, LocalModel

    model = LocalModel(settings.llm, select_device(device))
    return _Generator(model, max(1, BATCH_SIZE // settings.count), 1)
