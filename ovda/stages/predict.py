"""The stage `predict`: the final labels, beside zero-shot's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from ovda.datasets.index import select_images
from ovda.datasets.label_files import map_labels_to_digests
from ovda.io.hashing import hash_table
from ovda.labeling.doubt import IS_DOUBTFUL
from ovda.stages import encode_images
from ovda.stages.context import StageContext
from ovda.stages.outputs import Input, create_table_output
from ovda.stages.stage import Stage, StageResult
from ovda.store.features import Features, JointFeatures
from ovda.store.records import FileRef, StageSummary

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.classifier.classifier import Classifier

TOP_K = 5
MIN_GROUP_SIZE, MAX_NAMED_GROUPS = 3, 5


@dataclass(frozen=True)
class Config:
    corrections: pl.DataFrame


@dataclass(frozen=True)
class Inputs:
    index: Input[pl.DataFrame]
    features: Input[Features]
    classifier: Input[FileRef]
    zero_shot_classifier: Input[Classifier]
    vision_features: Input[Features] | None = None
    pseudo_labels: Input[pl.DataFrame] | None = None
    """Adds their column `review`."""


TABLE = create_table_output("table")


def run_predict(config: Config, inputs: Inputs, context: StageContext) -> StageResult:
    from ovda.images.decode_warnings import format_decode_warnings

    index, features = context.read(inputs.index), context.read(inputs.features)
    images = select_images(index, "labelled")
    labels, encoded = _predict_distinct_images(config, inputs, context, features, images["digest"])
    table = images.join(labels, on="digest", maintain_order="left")
    table = _apply_corrections(table, map_labels_to_digests(config.corrections, index))
    if (pseudo_labels := context.read_optional(inputs.pseudo_labels)) is not None:
        review_order = pseudo_labels.select("digest", "review").unique("digest")
        table = table.join(review_order, on="digest", how="left", maintain_order="left")

    warned = index.join(
        features.locations.select("digest", "warning").drop_nulls(), on="digest", maintain_order="left"
    )
    notices = [format_decode_warnings(warned.select("path", "warning").rows())]
    if "fits_no_class" in table.columns:
        is_open = ~pl.col("known")
        table = table.with_columns(
            pl.col("fits_no_class") & is_open, pl.when(is_open).then("suggested_class")
        )
        notices.append(_format_outlier_notice(table))
    if encoded and not encoded.is_cacheable:
        notices.append(f"{encoded.summary.unreadable:,} images changed or vanished, and have no label.")
    summary = StageSummary(
        images=len(table), doubtful=len(table.filter(IS_DOUBTFUL)), notice=" ".join(filter(None, notices))
    )

    table = table.select(pl.exclude("digest"), "digest")
    corrections = config.corrections.join(
        index.select("path", "digest"), on="path", how="left", maintain_order="left"
    )
    files = {
        "table": context.put_table("predictions", table),
        "corrections": context.put_table("corrections", corrections),
    }
    if encoded is None:
        return StageResult(files, {TABLE: hash_table(table)}, summary)
    summary = summary.model_copy(update={"encoded": encoded.summary.encoded})
    return StageResult(files, {TABLE: hash_table(table)}, summary, encoded.parts, encoded.is_cacheable)


def _format_outlier_notice(table: pl.DataFrame) -> str:
    if not (outlier_count := table["fits_no_class"].sum()):
        return ""
    groups = (
        table.drop_nulls("suggested_class")
        .group_by("suggested_class")
        .len()
        .filter(pl.col("len") >= MIN_GROUP_SIZE)
    )
    rows = groups.sort("len", "suggested_class", descending=[True, False]).head(MAX_NAMED_GROUPS).rows()
    suggestions = ", ".join(f"{name} ({count:,})" for name, count in rows)
    return (
        f"{outlier_count:,} of {len(table):,} images seem to fit no class: see the column fits_no_class. "
        + (f"They may show: {suggestions}. " if suggestions else "")
        + "Add their class, or give --background NAME to set them apart."
    )


def _predict_distinct_images(
    config: Config, inputs: Inputs, context: StageContext, features: Features, all_digests: pl.Series
) -> tuple[pl.DataFrame, StageResult | None]:
    """Return a row for each digest, and the result of encoding them again with any trained encoder."""
    import torch

    from ovda.classifier.classifier import Classifier
    from ovda.classifier.scores import ROW_BATCH_SIZE

    classifier_file, zero_shot = context.read(inputs.classifier), context.read(inputs.zero_shot_classifier)
    classifier = Classifier.from_bytes(context.store.read(classifier_file))
    cached = JointFeatures(features, context.read_optional(inputs.vision_features))
    digests, encoded, tuned = cached.filter_available(all_digests), None, None
    if classifier.encoder_weights:  # these features are cached too, so a resumed or larger run adds to them
        encode_config = encode_images.Config(classifier.model)
        encoded = encode_images.encode_missing(
            encode_config, pl.Series(digests, dtype=pl.String), context, classifier_file
        )
        tuned = Features(context.store, encoded.files["table"], encoded.parts, encoded.summary.dimensions)
        digests = tuned.filter_available(digests)

    def predict_batch(batch: list[str]) -> pl.DataFrame:
        joint_features = torch.from_numpy(cached.read(batch))
        model_features = joint_features[:, : features.dimensions]
        columns = _rank_labels(
            classifier, torch.from_numpy(tuned.read(batch)) if tuned else joint_features, context, ""
        )
        columns |= _rank_labels(zero_shot, model_features, context, "zero_shot_")
        if classifier.outliers:
            columns |= {column.name: column for column in classifier.outliers.build_columns(model_features)}
        return pl.DataFrame(columns | {"digest": batch})

    starts = range(0, len(digests), ROW_BATCH_SIZE)
    return pl.concat(predict_batch(digests[start : start + ROW_BATCH_SIZE]) for start in starts), encoded


def _rank_labels(
    classifier: Classifier, features: Tensor, context: StageContext, prefix: str
) -> dict[str, pl.Series]:
    ranking = classifier.rank_features(features, TOP_K, context.device)
    names = pl.DataFrame(
        {str(rank): classifier.get_class_names(labels) for rank, labels in enumerate(ranking.classes.T)}
    )
    return {
        f"{prefix}label": names.to_series(),
        f"{prefix}confidence": pl.Series(ranking.probabilities[:, 0].numpy()),
        f"{prefix}top5": names.select(pl.concat_list(pl.all())).to_series(),
    }


def _apply_corrections(table: pl.DataFrame, corrections: pl.DataFrame) -> pl.DataFrame:
    """A classifier only approximates the corrections, and they must hold exactly."""
    table = table.join(
        corrections.rename({"label": "correction"}), on="digest", how="left", maintain_order="left"
    )
    is_corrected, top5 = pl.col("correction").is_not_null(), pl.col("top5")
    corrected_top5 = (
        pl.concat_list("correction", top5).list.unique(maintain_order=True).list.head(top5.list.len())
    )
    return table.with_columns(
        label=pl.coalesce("correction", "label"),
        confidence=pl.when(is_corrected).then(1).otherwise("confidence"),
        top5=pl.when(is_corrected).then(corrected_top5).otherwise(top5),
        known=is_corrected,
    ).drop("correction")


STAGE = Stage("predict", 4, run_predict)
