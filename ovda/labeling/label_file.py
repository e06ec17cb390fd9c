"""The labeler for `labels.source=FILE`: labels that the user wrote or edited."""

import polars as pl

from ovda.datasets.label_files import map_labels_to_digests
from ovda.labeling.labeler import (
    LabelerInput,
    LabelingData,
    PseudoLabeler,
    PseudoLabels,
    format_unselected_classes,
)


class FileLabeler(PseudoLabeler):
    inputs = frozenset({LabelerInput.LABEL_FILE})

    def assign_labels(self, data: LabelingData) -> PseudoLabels:
        assert data.given_labels is not None
        return merge_corrections(data, data.given_labels)


def merge_corrections(data: LabelingData, labels: pl.DataFrame) -> PseudoLabels:
    """Return `labels` (`path`, `label`, `selected`) as pseudo-labels, overridden by the corrections."""
    table = data.images.join(labels, on="path", how="left", maintain_order="left")
    table = table.join(
        data.corrections.rename({"label": "correction"}), on="digest", how="left", maintain_order="left"
    )
    is_corrected = pl.col("correction").is_not_null()
    table = table.with_columns(
        label=pl.coalesce("correction", "label"),
        confidence=pl.lit(None, pl.Float32),
        selected=is_corrected | pl.col("selected"),
        known=is_corrected,
    )
    # Raises if copies of one image have different labels.
    map_labels_to_digests(table.filter("selected").select("path", "label"), data.images)
    table = table.drop("correction").drop_nulls("label")
    return PseudoLabels(table, notice=format_unselected_classes(table, data.class_names))
