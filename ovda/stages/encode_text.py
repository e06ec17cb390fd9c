"""The stage `encode-text`: one model's embeddings of the prompts, and the classifiers that they make."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from ovda.encoders.spec import ModelSpec
from ovda.errors import format_truncated_list
from ovda.methods import DEFAULT_MODEL
from ovda.prompts.settings import Fusion
from ovda.stages.context import StageContext
from ovda.stages.outputs import (
    Input,
    Output,
    create_classifier_output,
    create_file_output,
    create_table_output,
)
from ovda.stages.stage import Stage, StageResult
from ovda.store.records import FileRef, StageSummary

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.encoders.encoder import Encoder


@dataclass(frozen=True)
class Config:
    encoder: ModelSpec
    fusion: Fusion
    prompt_names: list[str]
    has_vocabulary: bool
    has_bare_names: bool


@dataclass(frozen=True)
class Inputs:
    prompts: Input[pl.DataFrame]
    templates: Input[pl.DataFrame]


CLASSIFIER = create_classifier_output("classifier")
"""From all prompts."""
CLASSIFIER_FILE = create_file_output("classifier")
ZERO_SHOT = create_classifier_output("zero-shot")
"""From the templates alone."""
BARE_NAMES = create_classifier_output("bare-names")
"""From the class names without a template."""
VOCABULARY = create_table_output("strangers")


def run_encode_text(config: Config, inputs: Inputs, context: StageContext) -> StageResult:
    import torch

    from ovda.classifier.classifier import Classifier
    from ovda.classifier.fusion import fuse_prompts
    from ovda.classifier.scores import Scorer
    from ovda.encoders.encoder import load_pinned_encoder
    from ovda.prompts.vocabulary import encode_vocabulary

    prompts, templates = context.read(inputs.prompts), context.read(inputs.templates)
    encoder = load_pinned_encoder(config.encoder, context.device)
    sentences = pl.concat([prompts, templates])["prompt"].unique(maintain_order=True).to_list()
    embeddings = dict(zip(sentences, encoder.text_tower.encode(sentences), strict=True))
    class_indexes = {name: index for index, name in enumerate(templates["label"].unique(maintain_order=True))}

    def stack_embeddings(table: pl.DataFrame) -> Tensor:
        return torch.stack([embeddings[sentence] for sentence in table["prompt"]])

    def put_classifier(name: str, table: pl.DataFrame, fusion: Fusion) -> FileRef:
        labels = torch.tensor([class_indexes[label] for label in table["label"]])
        scorer = fuse_prompts(
            stack_embeddings(table), labels, len(class_indexes), fusion, encoder.logit_scale
        )
        return context.put_classifier(name, Classifier(list(class_indexes), config.encoder, scorer))

    table_file = context.put_table(
        "text", prompts.with_columns(features=pl.Series(stack_embeddings(prompts).numpy()))
    )
    files: dict[Output[object], FileRef] = {
        CLASSIFIER: put_classifier(CLASSIFIER.name, prompts, config.fusion),
        ZERO_SHOT: put_classifier(ZERO_SHOT.name, templates, "uniform"),
    }
    if config.has_vocabulary:
        files[VOCABULARY] = context.put_table(VOCABULARY.name, encode_vocabulary(encoder))
    if config.has_bare_names:
        scorer = Scorer(
            encoder.text_tower.encode_approximately(config.prompt_names)[None], encoder.logit_scale
        )
        files[BARE_NAMES] = context.put_classifier(
            BARE_NAMES.name, Classifier(list(class_indexes), config.encoder, scorer)
        )
    return StageResult(
        {"table": table_file} | {output.name: file for output, file in files.items()},
        {output: file.digest for output, file in files.items()},
        StageSummary(notice=" ".join(_iter_notices(encoder, sentences, config.prompt_names))),
    )


def _iter_notices(encoder: Encoder, sentences: list[str], prompt_names: list[str]) -> Iterator[str]:
    if truncated := encoder.text_tower.find_truncated(sentences):
        yield (
            f"Too long for {encoder.name}, and cut: "
            f"{len(truncated):,} of the prompts, as {truncated[0][:60]!r}."
        )
    unknown_names = encoder.text_tower.find_unknown_names(prompt_names)
    if 2 * len(unknown_names) >= len(prompt_names) or not all(map(str.isascii, unknown_names)):
        yield (
            f"{encoder.name} reads only English, and may not understand "
            f"{format_truncated_list(unknown_names)}. "
            f"Give English names, or use --model {DEFAULT_MODEL}, which is multilingual."
        )


STAGE = Stage("encode-text", 3, run_encode_text)
