"""`ovda manifest`, a manifest's `out`, pins, names of runs, and what `status` and `show` say has changed."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from conftest import CLASSES
from release_fixture import CLIP_MODEL, TEACHER_MODEL, VISION_MODEL, extract_workspace, use_workspace

from ovda.datasets.class_names import ClassList, create_class_name
from ovda.datasets.manifest import read_manifest
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.runs.manifest_writer import format_manifest

OTHER_CLASSES = ["hat", "sock"]


@pytest.fixture
def run_shop(photos, run_json, tiny_clip):
    def run_manifest(*arguments, **fields):
        defaults = {"data": "photos", "classes": CLASSES, "method": "zero-shot", "model": tiny_clip}
        Path("shop.yaml").write_text(json.dumps(defaults | {"out": "labels.csv"} | fields))
        return run_json("adapt", "shop.yaml", *arguments)

    return run_manifest


def read_output_labels():
    return set(pl.read_csv("labels.csv")["label"])


def test_written_manifest_repeats_the_run_from_another_directory(photos, adapt, ovda, run_json, monkeypatch):
    Path("templates.txt").write_text("a {}: in a shop\n")
    Path("corrections.csv").write_text(f"path,label\n{min(photos.glob('Bag/*')).name},007\n")
    flags = [
        "--classes",
        'Bag,"no, #1",007',
        "--template",
        "templates.txt",
        "--corrections",
        "corrections.csv",
    ]
    result = adapt(photos, *flags, "--seed", 3, "--out", "labels.csv")
    Path("labels.csv").unlink()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run_json("manifest", "../job.yaml", "--store", "../.ovda")["run"] == result["run"]
    assert "data: photos\n" in Path("../job.yaml").read_text()

    repeated = run_json("adapt", "../job.yaml", "--store", "../.ovda")
    assert {stage["state"] for stage in repeated["stages"]} == {"cached"}
    assert (repeated["classifier"], repeated["classes"]) == (result["classifier"], ["Bag", "no, #1", "007"])
    assert Path("../labels.csv").exists()
    for name, message in (("../job.yaml", "exists and would be lost"), ("job.txt", "must end in .yaml")):
        assert message in ovda("manifest", name, "--store", "../.ovda").err


def test_manifest_of_a_released_run_names_its_models_and_classes(tmp_path, run_json):
    with use_workspace(extract_workspace(tmp_path)):
        runs = run_json("status")["runs"][::-1]
        run_id = next(
            run["run"] for run in runs if (run["method"], run["state"]) == ("consensus", "complete")
        )
        run_json("manifest", "job.yaml", "--run", run_id)
        manifest = read_manifest(str(Path("job.yaml").absolute()))
        assert manifest.classes == [
            row["label"] for row in run_json("show", "evaluate", "--run", run_id)["rows"]
        ]
    assert (manifest.teachers, manifest.background) == ([CLIP_MODEL, TEACHER_MODEL], "other")
    assert manifest.settings == {"encode.vision": VISION_MODEL}


def test_flags_and_edited_classes_override_the_source_manifest(photos):
    settings = {"labels.k": 2, "train.epochs": 5}
    Path("shop.yaml").write_text(
        json.dumps({"data": "photos", "method": "upl", "schedule": "0 2 * * *", "settings": settings})
    )
    entries = [create_class_name("bag", "handbag", aliases=["purse"]), create_class_name("Sneaker")]
    request = Request(source="shop.yaml", settings={"labels.k": 4})
    Path("jobs").mkdir()
    text = format_manifest(request, ClassList(entries, "other"), str(Path("jobs").absolute()))
    Path("jobs/copy.yaml").write_text(text)
    run = resolve_run(Request(source="jobs/copy.yaml"))
    classes, options = run.dataset.classes, run.config.options
    assert (classes.entries, classes.background) == (
        [entries[0]._replace(aliases=("purse",)), entries[1]],
        "other",
    )
    assert (run.dataset.name, options.labeler.k, options.learner.epochs) == ("shop", 4, 5)
    assert "cron: 0 2 * * *" in text


def test_manifest_out_follows_the_current_run(run_shop, run_json):
    first = run_shop()
    assert (first["out"], read_output_labels()) == (str(Path("labels.csv").absolute()), set(CLASSES))
    assert run_shop("--classes", "a,b")["out"] is None
    assert read_output_labels() == set(CLASSES)
    run_shop(classes=OTHER_CLASSES)
    run_shop(classes=OTHER_CLASSES)
    assert read_output_labels() <= set(OTHER_CLASSES)

    assert run_json("promote", "previous", "--pin")["run"] == first["run"]
    later = run_shop(classes=OTHER_CLASSES)
    assert (later["current"], read_output_labels()) == (None, set(CLASSES))
    runs = run_json("status")["runs"]
    assert [(run["run"], run["is_pinned"]) for run in runs if run["is_current"]] == [(first["run"], True)]

    run_json("promote", "current")
    assert run_shop(classes=OTHER_CLASSES)["current"]
    assert read_output_labels() <= set(OTHER_CLASSES)


def test_edited_manifest_out_stops_a_promotion(run_shop, ovda, run_json):
    run_shop()
    current_id = run_shop(classes=OTHER_CLASSES)["run"]
    assert "only the labels" in ovda("adapt", "shop.yaml", "--out", "labels.csv", "--probabilities").err
    Path("labels.csv").write_text("my notes")
    for arguments in (["adapt", "shop.yaml"], ["promote", "previous"]):
        assert "would be lost" in ovda(*arguments).err
    assert Path("labels.csv").read_text() == "my notes"
    assert run_json("show", "predict", "--run", "current")["run"] == current_id


def test_run_is_found_by_prefix_or_role(photos, adapt, ovda, run_json):
    def find_run_id(name):
        return run_json("show", "predict", "--run", name)["run"]

    first = adapt(photos, "--method", "zero-shot")["run"]
    assert "has another result" in ovda("show", "predict", "--run", "previous").err
    second = adapt(photos, "--method", "zero-shot", "--classes", "a,b")["run"]
    names = ["previous", "current", first[:21], second[-8:-1]]
    assert list(map(find_run_id, names)) == [first, second, first, second]
    assert "matches 2 runs" in ovda("show", "predict", "--run", first[:3]).err


def test_changed_files_and_classes_are_named(run_shop, photos, copy_images, ovda, run_json):
    run_shop(classes=[*CLASSES, "coat"])
    copy_images(photos, slice(6, 10))
    shutil.copy(min(photos.glob("Bag/*")), photos / "copy.png")
    assert run_json("status", "shop.yaml")["stages"][0]["why"] == "+13 files, 12 to encode"

    classes = [
        {"name": "purse", "aliases": ["Bag"]},
        {"name": "Sneaker", "wording": "shoe"},
        "Trouser",
        "hat",
    ]
    result = run_shop(classes=classes)
    assert [stage["encoded"] for stage in result["stages"] if stage["stage"] == "encode-images"] == [12]
    assert run_json("show", "predict", "--against", "previous")["against"]["classes"] == {
        "added": ["hat"],
        "removed": ["coat"],
        "renamed": {"Bag": "purse"},
        "reworded": ["Sneaker"],
    }
    text = ovda("show", "predict", "--against", "previous").out
    assert "classes renamed: 'Bag' to 'purse'" in text
    assert "prompts: classes" not in text
    assert "classes removed: 'hat'" in ovda("status", "shop.yaml", "--classes", "purse,Sneaker,Trouser").out
    assert f"{result['run']}  current" in ovda("status").out
