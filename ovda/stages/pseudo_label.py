"""The stage `pseudo-label`: a label for each image that is adapted on, and which are trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from ovda.datasets.index import select_images
from ovda.datasets.label_files import map_labels_to_digests
from ovda.io.hashing import hash_table
from ovda.labeling.labeler import LabelingData, PseudoLabeler, TeacherModel
from ovda.stages.context import StageContext
from ovda.stages.outputs import Input, Output, create_classifier_output, create_table_output
from ovda.stages.stage import Stage, StageResult
from ovda.store.features import Features
from ovda.store.records import StageSummary

if TYPE_CHECKING:
    from ovda.classifier.classifier import Classifier

LEADING_COLUMNS = ("path", "label", "confidence", "selected")


@dataclass(frozen=True)
class Config:
    labels: PseudoLabeler
    classes: list[str]
    background: str | None
    teachers: list[str]
    corrections: pl.DataFrame
    given_labels: pl.DataFrame | None
    seed: int | None


@dataclass(frozen=True)
class Inputs:
    index: Input[pl.DataFrame]
    features: dict[str, Input[Features]]
    """By teacher, as is `classifier`."""
    classifier: dict[str, Input[Classifier]]
    vision_features: Input[Features] | None
    bare_names: Input[Classifier] | None
    vocabulary: Input[pl.DataFrame] | None


def _get_selection(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter("selected").select("digest", "label").unique().sort("digest")


def _get_selected_digests(table: pl.DataFrame) -> pl.Series:
    return _get_selection(table)["digest"]


def _get_corrected_digests(table: pl.DataFrame) -> pl.Series:
    return _get_selected_digests(table.filter("known"))


def _create_view[T](name: str, transform: Callable[[pl.DataFrame], T]) -> Output[T]:
    return Output(name, lambda store, artifact: transform(TABLE.read(store, artifact)))


TABLE = create_table_output("table")
LOGITS = create_table_output("scores")
OUTLIERS = create_classifier_output("outliers")
"""The zero-shot classifier with the outlier model."""
SELECTION = _create_view("selection", _get_selection)
"""Digests and labels without paths, so that renaming a file retrains nothing."""
SELECTED_DIGESTS = _create_view("images", _get_selected_digests)
CORRECTED_DIGESTS = _create_view("known", _get_corrected_digests)


def read_labeling_data(config: Config, inputs: Inputs, context: StageContext) -> LabelingData:
    images = select_images(context.read(inputs.index), "adapted")
    return LabelingData(
        images=images,
        class_names=config.classes,
        background=config.background,
        corrections=map_labels_to_digests(config.corrections, images),
        teachers={
            name: TeacherModel(context.read(inputs.features[name]), context.read(inputs.classifier[name]))
            for name in config.teachers
        },
        vision_features=context.read_optional(inputs.vision_features),
        bare_names=context.read_optional(inputs.bare_names),
        vocabulary=context.read_optional(inputs.vocabulary),
        given_labels=config.given_labels,
        seed=config.seed,
    )


def run_pseudo_label(config: Config, inputs: Inputs, context: StageContext) -> StageResult:
    data = read_labeling_data(config, inputs, context)
    labels = config.labels.assign_labels(data)
    table = labels.table.select(*LEADING_COLUMNS, pl.exclude(*LEADING_COLUMNS, "digest"), "digest")
    selection, files = _get_selection(table), {"table": context.put_table("pseudo-labels", table)}
    digests: dict[Output[object], str] = {
        TABLE: hash_table(table),
        SELECTION: hash_table(selection),
        SELECTED_DIGESTS: hash_table(selection.select("digest")),
        CORRECTED_DIGESTS: hash_table(_get_corrected_digests(table).to_frame()),
    }
    if labels.logits is not None:
        files[LOGITS.name] = context.put_table("scores", labels.logits)
        digests[LOGITS] = files[LOGITS.name].digest
    if labels.fit_outliers:
        classifier = replace(data.teachers[config.teachers[0]].classifier, outliers=labels.fit_outliers())
        files[OUTLIERS.name] = context.put_classifier(OUTLIERS.name, classifier)
        digests[OUTLIERS] = files[OUTLIERS.name].digest
    summary = StageSummary(selected=len(selection), notice=labels.notice)
    if labels.adaptation_weight is not None:
        summary = summary.model_copy(update={"trust": round(labels.adaptation_weight, 3)})
    return StageResult(files, digests, summary)


STAGE = Stage("pseudo-label", 4, run_pseudo_label)
