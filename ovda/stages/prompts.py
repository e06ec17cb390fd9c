"""The stage `prompts`: sentences for each class, from templates, a language model or the user's file."""

from dataclasses import dataclass

import polars as pl

from ovda.errors import OvdaError, format_truncated_list
from ovda.io.hashing import hash_table
from ovda.prompts.settings import PromptSettings
from ovda.prompts.templates import build_prompt_table, fill_templates
from ovda.stages.context import StageContext
from ovda.stages.outputs import Output, create_table_output
from ovda.stages.stage import NoInputs, Stage, StageResult
from ovda.store.records import StageSummary


@dataclass(frozen=True)
class Config:
    classes: list[str]
    prompt_names: list[str]
    templates: list[str]
    descriptions: dict[str, list[str]]
    """The manifest's, by class."""
    prompt_file: dict[str, list[str]] | None = None
    prompts: PromptSettings | None = None
    """Set if a language model describes the other classes, as are the fields below."""
    llm_files: str | None = None
    seed: int | None = None


TABLE = create_table_output("table")
TEMPLATES = create_table_output("templates")
GENERATED = create_table_output("generated")
"""`TABLE` with a column `generated`, which marks the language model's sentences. It needs `prompts`."""


def run_prompts(config: Config, inputs: NoInputs, context: StageContext) -> StageResult:
    filled_templates = fill_templates(config.classes, config.prompt_names, config.templates)
    generated: dict[str, list[str]] = {}
    descriptions, summary, is_complete = config.descriptions, StageSummary(), True
    if config.prompts:
        generated, generated_count, is_complete = _generate_descriptions(config, filled_templates, context)
        descriptions, summary = descriptions | generated, StageSummary(generated=generated_count)
    file_prompts = config.prompt_file or {}
    sentences = {
        name: filled + descriptions.get(name, []) for name, filled in filled_templates.items()
    } | file_prompts
    undescribed = [name for name in config.classes if not descriptions.get(name) and name not in file_prompts]
    if undescribed and (config.prompts or file_prompts):
        names = format_truncated_list(undescribed)
        notice = f"These classes got no description, and have the templates alone: {names}."
        summary = summary.model_copy(update={"notice": notice})
    table, template_table = build_prompt_table(sentences), build_prompt_table(filled_templates)
    files = {
        "table": context.put_table("prompts", table),
        "templates": context.put_table("templates", template_table),
    }
    digests: dict[Output[object], str] = {TABLE: hash_table(table), TEMPLATES: hash_table(template_table)}
    if config.prompts:
        is_generated = [prompt in generated.get(name, ()) for name, prompt in table.rows()]
        marked_table = table.with_columns(generated=pl.Series(is_generated))
        files[GENERATED.name] = context.put_table("generated", marked_table)
        digests[GENERATED] = hash_table(marked_table)
    return StageResult(files, digests, summary, is_cacheable=is_complete)


def _generate_descriptions(
    config: Config, filled_templates: dict[str, list[str]], context: StageContext
) -> tuple[dict[str, list[str]], int, bool]:
    """Return the descriptions by class, the number of new replies, and whether no reply was empty."""
    from ovda.prompts.llm.descriptions import generate_descriptions
    from ovda.prompts.llm.questions import clean_responses, describe_domain, is_empty_reply, prepend_templates

    assert config.prompts is not None
    assert config.seed is not None
    prompt_names = {
        name: prompt_name
        for name, prompt_name in zip(config.classes, config.prompt_names, strict=True)
        if name not in config.descriptions
    }
    replies, generated_count = generate_descriptions(
        {
            name: config.prompts.domain
            or describe_domain(name, config.prompt_names, config.prompts.context_classes)
            for name in prompt_names.values()
        },
        config.prompts,
        config.seed,
        context.store,
        context.hardware.device,
        context.ignore_cache,
    )
    has_text = [not is_empty_reply(reply) for class_replies in replies.values() for reply in class_replies]
    if has_text and not any(has_text):
        raise OvdaError(
            f"{config.prompts.llm} gave only empty replies. Try again, or set prompts.llm to another model."
        )
    descriptions = {
        name: prepend_templates(clean_responses(replies[prompt_name]), filled_templates[name])
        for name, prompt_name in prompt_names.items()
    }
    return descriptions, generated_count, all(has_text)


STAGE = Stage("prompts", 3, run_prompts)
