"""Which stages a change reruns, and which it does not."""

import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest
from conftest import QUICK_UPL
from polars.testing import assert_frame_equal

from ovda.stages.names import STAGE_NAMES

REAL_MODEL = ["--model", "ViT-B-32"]


def list_data_files(store=".ovda"):
    files = [file for file in Path(store).rglob("*") if file.is_file() and file.parent.name != "runs"]
    return {file: file.stat().st_mtime_ns for file in files}


@pytest.fixture
def read_states(ovda, tiny_clip):
    def read_status(*arguments):
        stages = json.loads(ovda("status", *QUICK_UPL, "--model", tiny_clip, *arguments, "--json").out)[
            "stages"
        ]
        return {stage["stage"]: (stage["state"], stage["why"]) for stage in stages}

    return read_status


def test_a_second_run_computes_nothing(photos, adapt):
    first = adapt(photos, *REAL_MODEL)
    assert first.ran == list(STAGE_NAMES)
    assert (first["images"], first["skipped"], first.get_stage("encode-images")["encoded"]) == (18, 0, 18)
    assert first["metrics"]["accuracy"] > 0.8
    written = list_data_files()

    second = adapt(
        photos,
        *REAL_MODEL,
        "--set",
        "encode.batch_size=3",
        "--set",
        "encode.workers=1",
        "--out",
        "labels.csv",
    )
    assert second.ran == []
    assert second.get_stage("encode-images")["encoded"] == 0
    assert list_data_files() == written
    assert (second["classifier"], second["metrics"]) == (first["classifier"], first["metrics"])
    out = pl.read_csv("labels.csv")
    assert out.columns[:3] == ["path", "label", "confidence"]
    assert_frame_equal(out.select("path", "label"), first.read_table("predict").select("path", "label"))


def test_a_changed_setting_reruns_its_stage_onward(photos, adapt, read_states):
    first = adapt(photos)
    assert read_states(photos, "--set", "labels.k=4")["pseudo-label"] == ("stale", "labels.k was 3, is 4")
    larger_k = adapt(photos, "--set", "labels.k=4")
    assert larger_k.ran == ["pseudo-label", "encode-views", "train", "predict", "evaluate"]
    assert larger_k.get_stage("encode-views")["encoded"] == 3 * 2  # one more image of each class

    reseeded = adapt(photos, "--seed", 1)
    assert reseeded.ran == ["train", "predict", "evaluate"]
    assert Path(reseeded["classifier"]).read_bytes() != Path(first["classifier"]).read_bytes()
    reworded = adapt(photos, "--template", "a small grey picture of a {}.")
    assert reworded.ran[:3] == ["prompts", "encode-text", "pseudo-label"]
    assert adapt(photos).ran == []


def test_until_and_refresh_touch_only_what_they_name(photos, adapt):
    stopped = adapt(photos, "--until", "encode-images")
    assert [stage["stage"] for stage in stopped["stages"]] == ["index", "prompts", "encode-images"]
    assert {path.name for path in Path(".ovda/stages").iterdir()} == {"index", "prompts", "encode-images"}
    assert (stopped["classifier"], stopped["predictions"], stopped["metrics"]) == (None, None, None)
    assert adapt(photos).ran == list(STAGE_NAMES[3:])

    for stage in STAGE_NAMES:
        refreshed = adapt(photos, "--refresh", stage)
        assert refreshed.ran == [stage]
        assert refreshed.get_stage(stage).get("encoded", 18) == 18


def test_added_images_alone_are_encoded_and_a_subset_costs_nothing(photos, adapt, copy_images):
    adapt(photos)
    copy_images(photos, slice(6, 11), ["Bag", "Trouser"])
    extended = adapt(photos)
    assert (extended["images"], extended.get_stage("encode-images")["encoded"]) == (28, 10)

    subset = adapt(copy_images(Path("elsewhere"), slice(2)), "--method", "zero-shot")
    assert (subset["images"], subset.get_stage("encode-images")["encoded"]) == (6, 0)


def test_an_image_changed_in_place_is_encoded_again(photos, adapt, sample):
    adapt(photos, "--method", "zero-shot")
    changed = min(photos.glob("Bag/*"))
    changed.write_bytes(max(sample.glob("Trouser/*")).read_bytes())
    result = adapt(photos, "--method", "zero-shot")
    assert result.get_stage("encode-images")["encoded"] == 1
    assert result.read_table("predict").filter(path=f"Bag/{changed.name}")["label"].item() == "Trouser"


@pytest.mark.parametrize("damage", ["deleted", "truncated", "overwritten"])
def test_a_damaged_artifact_is_rebuilt(photos, adapt, read_states, damage):
    def damage_file(file):
        data = file.read_bytes()
        if damage == "deleted":
            file.unlink()
        else:
            file.write_bytes(data[: len(data) // 2] if damage == "truncated" else data[::-1])

    options = [photos, "--set", "encode.part_size=8", "--set", "encode.batch_size=4"]
    first = adapt(*options)
    expected = first.read_table("predict")

    damage_file(Path(first.get_stage("pseudo-label")["url"]))
    assert read_states(*options)["pseudo-label"] == ("stale", "one of its files is missing or damaged")
    damage_file(Path(first["classifier"]))
    damage_file(Path(first["predictions"]).with_name("record.json"))
    damage_file(min(Path(".ovda/features").rglob("*.parquet")))
    again = adapt(*options)
    assert again.ran == ["encode-images", "pseudo-label", "train", "predict"]
    assert again.get_stage("encode-images")["encoded"] == 8
    assert_frame_equal(again.read_table("predict"), expected)


def test_shuffled_true_labels_change_only_the_evaluation(photos, adapt):
    first = adapt(photos)
    files = sorted(photos.glob("*/*"))
    directories = [file.parent for file in files]
    random.Random(0).shuffle(directories)
    for file, directory in zip(files, directories, strict=True):
        file.rename(directory / file.name)

    # The tables hold paths, so they are written again; nothing is encoded or trained.
    assert adapt(photos).ran == ["index", "pseudo-label", "predict", "evaluate"]
    shuffled = adapt(photos, "--store", "another")
    assert Path(shuffled["classifier"]).read_bytes() == Path(first["classifier"]).read_bytes()
    for stage in ("pseudo-label", "predict"):
        assert_frame_equal(
            *(result.read_table(stage).drop("path").sort("digest") for result in (first, shuffled))
        )
    assert shuffled["metrics"]["accuracy"] < first["metrics"]["accuracy"] - 0.2


def test_copies_count_once_and_share_a_label(photos, adapt):
    first = adapt(photos)
    best = first.read_table("pseudo-label").filter(rank=1)["path"][0]
    for index in range(4):
        shutil.copy(photos / best, photos / f"copy {index}.png")
    copied = adapt(photos)
    assert copied.ran == ["index", "pseudo-label", "predict", "evaluate"]
    copies = copied.read_table("predict").filter(
        pl.col("path").str.starts_with("copy") | (pl.col("path") == best)
    )
    assert (len(copies), copies["label"].n_unique()) == (5, 1)


def test_a_moved_store_still_serves(photos, adapt):
    adapt(photos)
    shutil.copytree(".ovda", "moved")
    shutil.rmtree(".ovda")
    assert adapt(photos, "--store", "moved").ran == []


def test_precisions_never_share_features(photos, adapt):
    adapt(photos, "--method", "zero-shot", "--set", "encode.precision=int8")
    fp32_result = adapt(photos, "--method", "zero-shot", "--set", "encode.precision=fp32")
    assert fp32_result.get_stage("encode-images")["encoded"] == 18
    assert len(list(Path(".ovda/features").iterdir())) == 2
