"""The notice about a result that is far from its starting labels."""

import polars as pl

from ovda.evaluation.drift import format_drift_notice


def create_predictions(labels, known=()):
    """Return one image for each letter of `labels`. Its zero-shot label is `a`."""
    paths = list(map(str, range(len(labels))))
    columns = {"path": paths, "label": list(labels), "known": [int(path) in known for path in paths]}
    return pl.DataFrame(columns).with_columns(zero_shot_label=pl.lit("a"))


def test_notice_needs_more_than_a_quarter_of_the_labels_changed():
    assert format_drift_notice(create_predictions("baaa"), None) is None
    assert "on 50% of the images" in format_drift_notice(create_predictions("bbaa"), None)


def test_pseudo_labels_replace_the_zero_shot_labels_of_their_images():
    pseudo_labels = pl.DataFrame({"path": ["0", "1", "other"], "label": "b"})
    assert format_drift_notice(create_predictions("bbaa"), pseudo_labels) is None
    assert "on 75% of the images" in format_drift_notice(create_predictions("aaab"), pseudo_labels)


def test_corrected_images_do_not_count():
    assert format_drift_notice(create_predictions("bbaa", known=(0, 1)), None) is None
    assert format_drift_notice(create_predictions("b", known=(0,)), None) is None
