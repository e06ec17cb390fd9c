"""The options and results of `ovda adapt`."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from conftest import CLASSES, QUICK_UPL
from PIL import Image

import ovda as package
from ovda.datasets.source import Source

REAL_MODEL = ["--model", "ViT-B-32"]


def test_train_and_test_directories_and_an_ensemble_of_teachers(photos, adapt, copy_images):
    copy_images(Path("split/train"), slice(4))
    copy_images(Path("split/test"), slice(4, 6))
    result = adapt("split", *REAL_MODEL, "--teacher", "RN50", "--teacher", "ViT-B/32")
    encoded = {
        item["model"]: item["encoded"] for item in result["stages"] if item["stage"] == "encode-images"
    }
    assert encoded == {"ViT-B-32": 18, "RN50": 12}
    labels = result.read_table("pseudo-label")
    assert labels.columns[:6] == ["path", "label", "confidence", "selected", "rank", "runner_up"]
    assert {"vote_RN50", "vote_ViT-B-32"} < set(labels.columns)
    assert labels["path"].str.starts_with("train/").all()
    assert result.read_table("predict")["path"].str.starts_with("test/").all()
    assert (len(labels), result["labelled"], result["metrics"]["scored"]) == (12, 6, 6)


def test_a_flat_directory_gets_labels_spelt_as_given_and_no_metrics(photos, adapt, ovda):
    Path("flat").mkdir()
    for file in photos.glob("*/*"):
        shutil.copy(file, f"flat/{file.parent.name[0]}{file.stem}.PNG")
    result = adapt(
        "flat",
        *REAL_MODEL,
        "--classes",
        "hand_bag, SNEAKER,Trouser",
        "--method",
        "zero-shot",
        "--out",
        "o.parquet",
    )
    assert result["metrics"] is None
    assert result.ran == ["index", "prompts", "encode-images", "encode-text", "predict", "evaluate"]
    labels = pl.read_parquet("o.parquet").select(pl.col("path").str.head(1), "label").unique()
    assert dict(labels.rows()) == {"B": "hand_bag", "S": "SNEAKER", "T": "Trouser"}
    assert result.read_table("evaluate")["predicted"].to_list() == [6, 6, 6]
    assert "a photo of a hand bag." in ovda("show", "prompts").out


def test_an_edited_pseudo_label_file_is_what_is_trained_on(photos, adapt, ovda):
    adapt(photos, *REAL_MODEL, "--until", "pseudo-label")
    assert ovda("show", "pseudo-label", "--out", "edited.csv").code == 0
    swap = {"Bag": "Trouser", "Trouser": "Bag"}
    pl.read_csv("edited.csv").with_columns(pl.col("label").replace(swap), selected=True).write_csv(
        "edited.csv"
    )

    options = [
        photos,
        *REAL_MODEL,
        "--set",
        "labels.source=edited.csv",
        "--set",
        "train.epochs=40",
        "--set",
        "train.prompts=1",
    ]
    result = adapt(*options)
    assert result.ran == ["pseudo-label", "encode-views", "train", "predict", "evaluate"]
    assert result["metrics"]["pseudo_label_accuracy"] == pytest.approx(1 / 3)
    bags = result.read_table("predict").filter(pl.col("path").str.starts_with("Bag/"))
    assert (bags["label"] == "Trouser").mean() > 0.5

    pl.read_csv("edited.csv").reverse().write_csv("edited.csv", separator=";", include_bom=True)
    assert adapt(*options).ran == []


def test_nothing_selected_keeps_zero_shot_and_says_so(photos, adapt, caplog):
    options = [photos, "--set", "labels.source=threshold", "--set", "labels.threshold=1"]
    result = adapt(*options)
    predictions = result.read_table("predict")
    assert predictions["confidence"].equals(predictions["zero_shot_confidence"])
    assert result["metrics"]["pseudo_label_accuracy"] is None
    assert "nothing was learnt" in caplog.text


def test_unreadable_images_are_skipped_listed_and_retried_when_they_change(photos, adapt, ovda, sample):
    original_bytes = max(sample.glob("Bag/*")).read_bytes()
    (photos / "Bag/half.png").write_bytes(original_bytes[:200])
    (photos / "empty.jpg").touch()
    (photos / "link.jpg").symlink_to("nowhere.jpg")
    result = adapt(photos)
    assert (result["images"], result["skipped"], result["labelled"]) == (21, 3, 18)
    rows = json.loads(ovda("show", "index", "--skipped", "--json").out)["rows"]
    reasons = {row["path"]: row["skipped"] for row in rows}
    assert "truncated" in reasons.pop("Bag/half.png")
    assert reasons == {"empty.jpg": "empty file", "link.jpg": "a broken link"}
    assert adapt(photos).ran == []

    (photos / "Bag/half.png").write_bytes(original_bytes)
    repaired = adapt(photos)
    assert (repaired["skipped"], repaired.get_stage("encode-images")["encoded"]) == (2, 1)


def test_a_run_fails_if_most_images_are_unreadable(photos, ovda, tiny_clip):
    for index, file in enumerate(sorted(photos.glob("*/*"))[1:]):
        file.write_text(f"<html>{index}")
    output = ovda("adapt", photos, "--method", "zero-shot", "--model", tiny_clip)
    assert output.code == 2
    assert "17 of 18 images cannot be read" in output.err


def test_a_file_that_changes_during_a_run_is_not_cached_under_its_old_digest(photos, adapt, monkeypatch):
    changed_path, real_read = f"Bag/{min(photos.glob('Bag/*')).name}", Source.read
    adapt(photos, "--until", "index")
    with monkeypatch.context() as patch:
        patch.setattr(
            Source, "read", lambda self, path: real_read(self, path) + b"!" * (path == changed_path)
        )
        assert adapt(photos, "--method", "zero-shot")["skipped"] == 1
    again = adapt(photos, "--method", "zero-shot")
    assert (again["skipped"], again.get_stage("encode-images")["encoded"]) == (0, 1)


def test_a_storage_error_fails_the_stage_and_status_names_it(photos, adapt, ovda, tiny_clip, monkeypatch):
    def raise_read_error(self, path):
        raise OSError("simulated read error")

    adapt(photos, "--until", "index")
    with monkeypatch.context() as patch:
        patch.setattr(Source, "read", raise_read_error)
        output = ovda("adapt", photos, *QUICK_UPL, "--model", tiny_clip)
    assert (output.code, output.out) == (1, "")
    assert f"failed in encode-images {tiny_clip}: simulated read error" in ovda("status").out
    assert "simulated read error" in ovda("status", photos, *QUICK_UPL, "--model", tiny_clip).out
    assert adapt(photos)["skipped"] == 0


def test_the_classifier_loads_without_its_store(photos, adapt):
    result = adapt(photos)
    expected = result.read_table("predict")
    shutil.copy(result["classifier"], "mine.safetensors")
    shutil.rmtree(".ovda")
    classifier = package.load("mine.safetensors")
    assert classifier.classes == CLASSES
    assert classifier.parameters["context"].shape == (2, 4, 32)
    predictions = classifier.predict(photos / path for path in expected["path"])
    assert [item.label for item in predictions] == expected["label"].to_list()
    [single] = classifier.predict(Image.open(photos / expected["path"][0]))
    assert single == (expected["label"][0], pytest.approx(expected["confidence"][0], abs=0.01))


def test_a_model_directory_is_used_and_its_edit_is_noticed(photos, adapt, save_random_model):
    directory = save_random_model()
    options = [photos, "--model", directory, "--method", "zero-shot"]
    assert adapt(*options).get_stage("encode-images")["encoded"] == 18
    assert adapt(*options).ran == []
    other = save_random_model(init_logit_scale=4.0)
    shutil.copy(Path(other, "open_clip_model.safetensors"), directory)
    assert adapt(*options).get_stage("encode-images")["encoded"] == 18


def test_summary_status_and_show(photos, ovda, tiny_clip, copy_images):
    assert "No runs" in ovda("status").out
    assert "to do" in ovda("status", photos).out
    assert not Path(".ovda").exists()

    output = ovda(
        "adapt", photos, *QUICK_UPL, "--model", tiny_clip, "--classes", "Bag,Sneaker,Trouser,[red]x\x1b[2J"
    )
    assert "images/s" in output.err
    assert "mean per class" in output.out
    [classifier] = [line.split()[1] for line in output.out.splitlines() if line.startswith("  classifier")]
    assert Path(classifier).is_file()
    assert r"[red]x\x1b[2J" in ovda("show", "evaluate").out
    for stage in ("index", "encode-images", "encode-text", "encode-views", "train", "predict"):
        assert " rows" in ovda("show", stage).out
    rows = json.loads(ovda("show", "pseudo-label", "--selected", "--class", "bag", "--json").out)["rows"]
    assert sorted((row["label"], row["rank"]) for row in rows) == [("Bag", 1), ("Bag", 2), ("Bag", 3)]
    confusion = json.loads(ovda("show", "evaluate", "--confusion", "--json").out)["rows"]
    assert sum(row["images"] for row in confusion) == 18

    ovda("adapt", copy_images(Path("others"), slice(1)), "--until", "index")
    assert "several data sets: others, photos" in ovda("show", "index").err
    assert "3 of 3 rows" in ovda("show", "index", "--dataset", "others").out
    newest, oldest = json.loads(ovda("status", "--json").out)["runs"]
    assert "18 of 18 rows" in ovda("show", "index", "--run", oldest["run"]).out
    output = ovda("show", "train", "--run", newest["run"])
    assert (output.code, "has no step train" in output.err) == (2, True)
