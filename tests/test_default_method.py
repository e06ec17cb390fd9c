"""The `consensus` method and `ovda predict`, through the command line."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import torch
from conftest import CLASSES, Result
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

import ovda as package
from ovda.datasets.index import AUXILIARY_SAMPLE_SIZE, select_images
from ovda.encoders.encoder import load_encoder
from ovda.encoders.optimized.calibration import generate_calibration_images
from ovda.encoders.settings import EncodeSettings
from ovda.methods import DEFAULT_MODEL
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run

VISION_MODEL = EncodeSettings().vision


@pytest.fixture
def adapt_with_defaults(run_json):
    return lambda *arguments: Result(run_json("adapt", *arguments))


@pytest.fixture(scope="module")
def tiny_teacher(tiny_clip, tmp_path_factory):
    """A copy of `tiny_clip` with another weights digest, so that its features are cached separately."""
    directory = shutil.copytree(tiny_clip, tmp_path_factory.mktemp("teacher") / "model")
    filename = "open_clip_model.safetensors"
    save_file(load_file(Path(tiny_clip, filename)) | {"logit_scale": torch.tensor(1.0)}, directory / filename)
    return str(directory)


@pytest.fixture
def tiny_options(tiny_clip, tiny_teacher, tiny_dinov2):
    return ["--model", tiny_clip, "--teacher", tiny_teacher, "--set", f"encode.vision={tiny_dinov2}"]


@pytest.fixture
def split_directory(photos, copy_images):
    copy_images(Path("split/train"), slice(4))
    copy_images(Path("split/test"), slice(4, 6))
    return Path("split")


def get_encoded_counts(result):
    return {step["model"]: step["encoded"] for step in result["stages"] if step["stage"] == "encode-images"}


def test_dinov2_features_match_transformers():
    from transformers import AutoModel

    model = load_encoder(VISION_MODEL, torch.device("cpu"))
    pixels = generate_calibration_images(range(20, 23), (168, 168))
    mean, std = torch.tensor([model.preprocessing.mean, model.preprocessing.std])
    with torch.no_grad():
        output = AutoModel.from_pretrained(VISION_MODEL)(((pixels / 255 - mean) / std).permute(0, 3, 1, 2))
    expected = F.normalize(output.pooler_output)
    torch.testing.assert_close(model.get_image_tower("fp32")(pixels), expected, atol=1e-4, rtol=0)
    assert (model.get_image_tower("int8")(pixels) * expected).sum(1).min() > 0.97


def test_default_models_label_correctly_and_flag_absent_classes(photos, adapt_with_defaults):
    result = adapt_with_defaults(photos, "--classes", "Bag,Sneaker,Trouser,giraffe")
    assert (result["method"], result["metrics"]["accuracy"]) == ("consensus", 1)
    assert get_encoded_counts(result) == {DEFAULT_MODEL: 18, VISION_MODEL: 18}
    assert result.read_table("evaluate").filter("seems_absent")["label"].to_list() == ["giraffe"]


def test_outliers_are_flagged_or_assigned_the_background_class(photos, sample, adapt_with_defaults, caplog):
    (photos / "other").mkdir()
    for index, pixels in enumerate(generate_calibration_images(range(30, 44), (64, 64))):
        Image.fromarray(pixels.numpy()).save(photos / f"other/{index}.png")
    options, is_outlier = [photos, "--classes", ",".join(CLASSES)], pl.col("path").str.starts_with("other")
    table = (result := adapt_with_defaults(*options)).read_table("predict")
    assert table.filter(is_outlier)["fits_no_class"].mean() > 0.6
    assert table.filter(~is_outlier)["fits_no_class"].mean() < 0.1
    assert "seem to fit no class" in caplog.text
    assert table.filter(is_outlier)["suggested_class"].count() > 10
    assert not table.filter(~pl.col("fits_no_class"))["suggested_class"].count()

    new_images = [
        *generate_calibration_images(range(50, 53), (64, 64)),
        *sorted((sample / "Bag").iterdir())[6:9],
    ]
    predicted = package.load(result["classifier"]).predict_table(new_images)
    assert predicted["fits_no_class"].to_list() == [True] * 3 + [False] * 3

    result = adapt_with_defaults(*options, "--background", "other")
    assert result.read_table("evaluate")["label"].to_list() == [*CLASSES, "other"]
    assert result.read_table("evaluate")["accuracy"].min() > 0.8


def test_binary_question_prints_precision_and_recall(photos, ovda):
    output = ovda("adapt", photos, "--classes", "Sneaker")
    assert re.search(r"no Sneaker +12\nSneaker +6", output.out)
    assert re.search(r"of which [0-3] are doubtful", output.out)
    assert re.search(r"precision .* 100.0%\nrecall .* 100.0%", output.out)


def test_class_names_in_other_languages(photos, adapt_with_defaults, caplog):
    names = {"Bag": "сумка", "Sneaker": "Turnschuh", "Trouser": "ズボン"}
    for name, translation in names.items():
        (photos / name).rename(photos / translation)
    assert adapt_with_defaults(photos, "--method", "zero-shot")["metrics"]["accuracy"] > 0.9
    assert "only English" not in caplog.text
    adapt_with_defaults(photos, "--method", "zero-shot", "--model", "ViT-B-32")
    assert "ViT-B-32 reads only English" in caplog.text


def test_summary_is_explicit_about_accuracy(photos, ovda, tiny_options):
    options = ["adapt", photos, *tiny_options]
    unscored = ovda(*options, "--classes", "boot,hat").out
    assert re.search(r"Labelled 18 images, of which \d+ are doubtful.\nAccuracy unknown", unscored)
    assert "trust" not in unscored

    rows = [f"{file.relative_to(photos)},Trouser\n" for file in sorted(photos.glob("Bag/*"))[:4]]
    Path("wrong.csv").write_text("".join(["path,label\n", *rows]))
    assert "points below zero-shot" in ovda("adapt", photos, "--corrections", "wrong.csv").out


def test_ridge_head_learns_from_an_edited_label_file(split_directory, adapt_with_defaults, tiny_dinov2, ovda):
    options = [split_directory, "--model", "ViT-B-32", "--set", f"encode.vision={tiny_dinov2}"]
    adapt_with_defaults(*options, "--until", "pseudo-label")
    assert ovda("show", "pseudo-label", "--out", "edited.csv").code == 0
    swapped_labels = pl.col("label").replace({"Bag": "Trouser", "Trouser": "Bag"})
    pl.read_csv("edited.csv").with_columns(swapped_labels).write_csv("edited.csv")
    result = adapt_with_defaults(*options, "--set", "labels.source=edited.csv")
    predictions = package.load(result["classifier"]).predict((split_directory / "train/Bag").iterdir())
    assert {prediction.label for prediction in predictions} == {"Trouser"}


def test_rerun_is_cached_and_encodes_only_new_images(photos, adapt_with_defaults, tiny_options, copy_images):
    adapt_with_defaults(photos, *tiny_options)
    assert adapt_with_defaults(photos, *tiny_options).ran == []
    copy_images(photos, slice(6, 7))
    assert list(get_encoded_counts(adapt_with_defaults(photos, *tiny_options)).values()) == [3, 3, 3]


def test_classifier_file_predicts_without_its_store(photos, adapt_with_defaults, tiny_options, ovda):
    result = adapt_with_defaults(photos, *tiny_options, "--out", "labels.csv")
    shutil.copy(result["classifier"], "copy.safetensors")
    shutil.rmtree(".ovda")
    (photos / "broken.jpg").write_text("<html>")
    assert ovda("predict", "copy.safetensors", photos, "--out", "predicted.csv").code == 0
    joined = pl.read_csv("labels.csv").join(pl.read_csv("predicted.csv"), on="path")
    assert len(joined) == 18
    assert joined["label"].equals(joined["label_right"])
    assert (joined["confidence"] - joined["confidence_right"]).abs().max() < 0.01

    least_confident = joined.sort("confidence").row(0, named=True)
    file = photos / least_confident["path"]
    [row] = json.loads(ovda("predict", "copy.safetensors", file, "--json").out)["rows"]
    expected = (least_confident["label"], pytest.approx(least_confident["confidence"], abs=0.01))
    assert (row["path"], row["label"], row["confidence"]) == (str(file), *expected)
    assert package.load("copy.safetensors").predict(Image.open(file)) == [expected]

    for arguments, message in (
        (["labels.csv", photos], "labels.csv is not a"),
        (["copy.safetensors", "nowhere"], "nowhere"),
        (["copy.safetensors", "labels.csv"], "images can be read"),
    ):
        output = ovda("predict", *arguments)
        assert (output.code, message in output.err) == (2, True), output.err


def test_corrections_apply_to_duplicates_and_encode_nothing(photos, adapt_with_defaults, tiny_options, ovda):
    shutil.copy(min(photos.glob("Bag/*")), photos / "copy.png")
    options = [photos, *tiny_options, "--classes", ",".join(CLASSES)]
    adapt_with_defaults(*options)
    assert ovda("show", "pseudo-label", "--review", "--limit", 3, "--out", "review.csv").code == 0
    assert pl.read_csv("review.csv")["review"].is_sorted()
    Path("fixes.csv").write_text("\ufeffPath;Label;selected\r\ncopy.png;trouser;no\r\nnot checked.png;;\r\n")
    options += ["--corrections", "fixes.csv"]
    result = adapt_with_defaults(*options)
    assert result.ran == ["pseudo-label", "train", "predict", "evaluate"]
    for stage in ("pseudo-label", "predict"):
        table = result.read_table(stage)
        copies = table.filter(digest=table.filter(path="copy.png")["digest"].item())
        assert copies.select("label", "confidence").rows() == [("Trouser", 1)] * 2

    output = ovda("adapt", *options, "--out", "fixes.csv")
    assert (output.code, "would overwrite" in output.err) == (2, True)


def test_rerun_with_corrections_does_not_import_open_clip(photos, adapt_with_defaults, tiny_options):
    adapt_with_defaults(photos, *tiny_options, "--out", "labels.csv")
    pl.read_csv("labels.csv").select("path", "label").head(2).write_csv("fixes.csv")
    script = """
import sys
from ovda.cli.main import main
from ovda.flows import launcher
from ovda.runs.executor import Executor, execute_plan
launcher.run_flow = lambda run: execute_plan(run, Executor())
print(main(sys.argv[1:]), "torch" in sys.modules, "open_clip" in sys.modules)
"""
    command = [sys.executable, "-c", script, "adapt", photos, *tiny_options, "--corrections", "fixes.csv"]
    assert subprocess.check_output(command, text=True).endswith("0 True False\n")


def test_consensus_labeler_works_with_the_upl_learner(
    split_directory, adapt, tiny_options, tiny_clip, tiny_teacher, tiny_dinov2
):
    result = adapt(split_directory, *tiny_options, "--set", "labels.source=consensus")
    assert get_encoded_counts(result) == {tiny_clip: 18, tiny_teacher: 12, tiny_dinov2: 12}
    assert result.read_table("pseudo-label")["selected"].sum() == 9


def test_consensus_runs_with_a_single_model(split_directory, adapt_with_defaults, tiny_clip):
    options = ["--model", tiny_clip, "--teacher", tiny_clip, "--set", "encode.vision=none"]
    result = adapt_with_defaults(split_directory, *options)
    assert (list(get_encoded_counts(result)), result["labelled"]) == ([tiny_clip], 6)
    assert package.load(result["classifier"]).vision is None


def test_auxiliary_teacher_sample_is_bounded():
    splits = ["test", "train", "train"] * AUXILIARY_SAMPLE_SIZE
    index = pl.DataFrame({"split": splits}).with_row_index("path")
    sampled = select_images(index.with_columns(digest=pl.col("path").cast(pl.String).str.zfill(5)), "sampled")
    assert sampled["path"].to_list() == [row for row, split in enumerate(splits) if split == "train"][:1000]


@pytest.mark.parametrize(
    ("method", "teachers", "expected"),
    [
        (None, None, [DEFAULT_MODEL, VISION_MODEL]),
        (None, ["RN50"], [DEFAULT_MODEL, "RN50", VISION_MODEL]),
        ("zero-shot", None, [DEFAULT_MODEL]),
        ("upl", None, ["ViT-B-32"]),
        ("pest", None, ["ViT-B-32"]),
    ],
)
def test_default_models_of_each_method(photos, method, teachers, expected):
    assert (
        resolve_run(Request(source=str(photos), method=method, teachers=teachers)).config.models == expected
    )
