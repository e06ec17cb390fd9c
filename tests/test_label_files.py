"""Corrections and true labels: matching rows to images, and the stages that they invalidate."""

import math
from pathlib import Path

import polars as pl
import pytest
from conftest import CLASSES
from hypothesis import given
from hypothesis import strategies as st

from ovda.datasets.path_matching import ImageFinder
from ovda.errors import InputError
from ovda.evaluation.metrics import Z_95, compute_wilson_interval

DIGESTS = {
    "1.jpg": "1" * 64,
    "cats/1.jpg": "2" * 64,
    "cats/é.jpg": "3" * 64,
    "a/2.jpg": "4" * 64,
    "b/2.jpg": "4" * 64,
}
FINDER = ImageFinder("/data/photos", DIGESTS, lambda: DIGESTS)


@pytest.mark.parametrize(
    ("row", "expected_path"),
    [
        (["/data/photos/cats/1.jpg"], "cats/1.jpg"),
        (["photos/1.jpg"], "1.jpg"),
        (["C:\\Users\\me\\photos\\cats\\1.jpg"], "cats/1.jpg"),
        (["D:\\Other\\A\\2.JPG"], "a/2.jpg"),
        (["s3://bucket/old/cats/e\u0301.jpg"], "cats/é.jpg"),
        ([".\\cats\\1.jpg "], "cats/1.jpg"),
        (["é.jpg"], "cats/é.jpg"),
        (["renamed.jpg", "2" * 64], "cats/1.jpg"),
        (["1.jpg", "2" * 64], "cats/1.jpg"),
        (["b/2.jpg", "4" * 64], "b/2.jpg"),
    ],
)
def test_row_matches_its_image(row, expected_path):
    assert FINDER.find(*row) == expected_path


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["2.jpg"], "could be 'a/2.jpg', 'b/2.jpg'"),
        (["C:\\elsewhere\\cats\\1.jpg"], "could be"),
        (["/data/photos/deleted/1.jpg"], "not among"),
        (["C:\\photos\\deleted\\1.jpg"], "not among"),
        (["deleted/1.jpg"], "not among"),
        ([""], "not among"),
        (["1.jpg", "9" * 64], "has changed since it was labelled"),
    ],
)
def test_ambiguous_or_unmatched_row_is_rejected(row, message):
    with pytest.raises(InputError, match=message):
        FINDER.find(*row)


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilson_bounds_equal_score_test_thresholds(sample_size, fraction):
    proportion = round(fraction * sample_size) / sample_size
    for bound in compute_wilson_interval(proportion, sample_size):
        assert abs(proportion - bound) == pytest.approx(
            Z_95 * math.sqrt(bound * (1 - bound) / sample_size), abs=1e-6
        )


def test_error_lists_every_invalid_row(photos, ovda):
    image_path = min(photos.glob("Bag/*")).absolute()
    Path("t.csv").write_text(
        f"path,label\n{image_path},Bag\nno.png,Bag\nBag/{image_path.name},Trouser\n{image_path},Bog\n"
    )
    for option in ("--truth", "--corrections"):
        output = ovda("adapt", photos, option, "t.csv")
        assert output.code == 2
        assert all(message in output.err for message in ("row 4: row 2 conflicts", "row 5: 'Bog'", "aliases"))


@pytest.mark.parametrize("method", ["upl", "pest", "cbst", "must"])
def test_only_corrections_of_train_images_cause_retraining(
    method, photos, adapt, ovda, small_pest, copy_images
):
    copy_images(Path("split/train"), slice(3))
    copy_images(Path("split/test"), slice(3, 5))
    options = ["split", *small_pest, "--method", method]
    baseline = adapt(*options)

    def adapt_with_correction(stage):
        path, label = baseline.read_table(stage).select("path", "label").row(0)
        corrected_label = next(name for name in CLASSES if name != label)
        Path("c.csv").write_text(f"path,label\n{path},{corrected_label}\n")
        return (path, corrected_label), adapt(*options, "--corrections", "c.csv")

    correction, result = adapt_with_correction("predict")
    assert result.ran == ["predict", "evaluate"]
    assert result.read_table("predict").filter("known").select("path", "label").rows() == [correction]
    assert result["metrics"]["scored"] == 5

    correction, result = adapt_with_correction("pseudo-label")
    assert result.ran[0] == "pseudo-label"
    assert result.read_table("pseudo-label").filter("known", "selected").select("path", "label").rows() == [
        correction
    ]
    assert Path(result["classifier"]).read_bytes() != Path(baseline["classifier"]).read_bytes()
    if method != "upl":
        epoch = pl.read_csv(ovda("show", "train", "--epoch", 2, "--selected", "--csv").out.encode())
        assert correction in epoch.select("path", "label").rows()


def test_truth_file_affects_evaluation_only(photos, adapt):
    baseline, bag_paths = adapt(photos), sorted(photos.glob("Bag/*"))
    labels = dict(pl.read_parquet(baseline["predictions"]).select("path", "label").rows())
    first_label, second_label = (labels[f"Bag/{path.name}"] for path in bag_paths[:2])
    differing_label = "Trouser" if second_label == "Bag" else "Bag"
    Path("t.csv").write_text(
        f"path,label\n{bag_paths[0]},{first_label}\n{bag_paths[1]},{differing_label}\n{bag_paths[2]},\n"
    )
    result = adapt(photos, "--truth", "t.csv")
    assert (result.ran, result["classifier"]) == (["index", "evaluate"], baseline["classifier"])
    metrics = result["metrics"]
    assert (metrics["scored"], metrics["accuracy"], metrics["accuracy_interval"]) == (
        2,
        0.5,
        compute_wilson_interval(0.5, 2),
    )
