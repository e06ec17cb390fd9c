"""The stage `train`: a classifier, fitted to the selected pseudo-labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import TYPE_CHECKING

import polars as pl

from ovda.encoders.spec import ModelSpec
from ovda.io.hashing import compute_cache_key
from ovda.learners.learner import ImageAccess, Learner, LearnerInput, TableWriter, TrainingData
from ovda.prompts.settings import Fusion
from ovda.stages.context import StageContext
from ovda.stages.outputs import Input, Output, create_file_output
from ovda.stages.stage import Stage, StageResult
from ovda.store.checkpoints import Checkpoints
from ovda.store.features import Features
from ovda.store.records import Artifact, FileRef, StageSummary
from ovda.store.store import Store

if TYPE_CHECKING:
    from ovda.classifier.classifier import Classifier


@dataclass(frozen=True)
class Config:
    train: Learner
    seed: int
    allow_mixed_precision: bool
    prompt_names: list[str] | None
    vision_encoder: ModelSpec | None
    fusion: Fusion | None = None


@dataclass(frozen=True)
class Inputs:
    labels: Input[pl.DataFrame]
    prompt_classifier: Input[Classifier]
    features: Input[Features] | None = None
    vision_features: Input[Features] | None = None
    views: Input[Features] | None = None
    logits: Input[pl.DataFrame] | None = None
    corrected_images: Input[pl.Series] | None = None
    zero_shot_classifier: Input[Classifier] | None = None
    outliers: Input[Classifier] | None = None
    generated_prompts: Input[pl.DataFrame] | None = None


def _list_epoch_files(files: dict[str, FileRef]) -> list[FileRef]:
    return [files[name] for name in takewhile(files.__contains__, (f"epoch {number}" for number in count(1)))]


def _iter_epoch_labels(store: Store, artifact: Artifact) -> Iterator[pl.DataFrame]:
    return map(store.read_table, _list_epoch_files(artifact.files))


CLASSIFIER_FILE = create_file_output("classifier")
EPOCH_LABELS = Output("epochs", _iter_epoch_labels)


def run_train(config: Config, inputs: Inputs, context: StageContext) -> StageResult:
    files: dict[str, FileRef] = {}

    def write_table(name: str, filename: str, table: pl.DataFrame) -> str:
        files[name] = context.put_table(filename, table)
        return context.store.get_file_url(files[name])

    data = load_training_data(config, inputs, context, write_table)
    result = config.train.fit(data)
    classifier = result.classifier
    if inputs.outliers:
        classifier = replace(classifier, outliers=context.read(inputs.outliers).outliers)
    classifier_file = context.put_classifier("classifier", classifier)
    data.checkpoints.discard()
    epochs_digest = compute_cache_key([file.digest for file in _list_epoch_files(files)])
    return StageResult(
        {"classifier": classifier_file} | files,
        {CLASSIFIER_FILE: classifier_file.digest, EPOCH_LABELS: epochs_digest},
        StageSummary(notice=result.notice),
    )


def load_training_data(
    config: Config, inputs: Inputs, context: StageContext, write_table: TableWriter
) -> TrainingData:
    from ovda.encoders.encoder import load_pinned_encoder
    from ovda.encoders.extraction import create_image_loader
    from ovda.encoders.hardware import has_fast_bf16

    prompt_classifier, requested = context.read(inputs.prompt_classifier), config.train.inputs
    encoder, images = None, None
    if LearnerInput.ENCODER in requested:
        encoder = load_pinned_encoder(prompt_classifier.model, context.device)
    if LearnerInput.IMAGES in requested:
        images = ImageAccess(
            context.images.open(), create_image_loader(context.images.source, context.hardware)
        )
    return TrainingData(
        labels=context.read(inputs.labels),
        prompt_classifier=prompt_classifier,
        seed=config.seed,
        mixed_precision=config.allow_mixed_precision and has_fast_bf16(context.device),
        checkpoints=Checkpoints(context.store, f"{context.directory}/checkpoints", context.ignore_cache),
        write_table=write_table,
        features=context.read_optional(inputs.features),
        vision_features=context.read_optional(inputs.vision_features),
        vision_spec=config.vision_encoder,
        views=context.read_optional(inputs.views),
        logits=context.read_optional(inputs.logits),
        encoder=encoder,
        prompt_names=config.prompt_names,
        images=images,
        corrected_digests=context.read_optional(inputs.corrected_images),
        zero_shot_classifier=context.read_optional(inputs.zero_shot_classifier),
        generated_prompts=context.read_optional(inputs.generated_prompts),
        fusion=config.fusion,
    )


STAGE = Stage("train", 3, run_train)
