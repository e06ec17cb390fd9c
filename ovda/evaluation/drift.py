"""Reports a result that is far from the labels that it started from, without true labels."""

import polars as pl

MAX_CHANGED_FRACTION = 0.25


def format_drift_notice(predictions: pl.DataFrame, pseudo_labels: pl.DataFrame | None) -> str | None:
    """Return a notice if more than `MAX_CHANGED_FRACTION` of the uncorrected images changed their label.

    An image starts at its pseudo-label, or at its zero-shot label if it was not adapted on.
    """
    images, initial_label = predictions.filter(~pl.col("known")), pl.col("zero_shot_label")
    if pseudo_labels is not None:
        images = images.join(pseudo_labels.select("path", pseudo_label="label"), on="path", how="left")
        initial_label = pl.coalesce("pseudo_label", initial_label)
    changed_fraction = images.select((pl.col("label") != initial_label).mean()).item() or 0
    if changed_fraction <= MAX_CHANGED_FRACTION:
        return None
    return (
        f"The result differs from its starting labels on {changed_fraction:.0%} of the images. "
        "That may be a gain or a loss: check a sample with `ovda review`."
    )
