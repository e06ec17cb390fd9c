"""`label_images`, `read_table`, sources that are lists, and the optional columns of `--out`."""

import json
import shutil
from functools import partial
from pathlib import Path

import fsspec
import numpy as np
import polars as pl
import pytest
import torch
from conftest import CLASSES
from PIL import Image

import ovda as package
from ovda.datasets.path_lists import split_common_directory
from ovda.errors import InputError
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.runs.new_images import predict_new_images


@pytest.fixture
def label_images(tiny_clip):
    return partial(package.label_images, model=tiny_clip, method="zero-shot")


def test_label_images_is_quiet_and_matches_the_command(photos, adapt, label_images, capsys):
    (photos / "Bag/broken.png").write_text("not an image")
    capsys.readouterr()
    table = label_images(photos, tuple(CLASSES), store=Path("store"))
    assert capsys.readouterr() == ("", "")
    assert table.drop_nulls("skipped").select("path", "label").rows() == [("Bag/broken.png", None)]
    expected = adapt(photos, "--method", "zero-shot", "--store", "store").read_table("predict")
    assert table.drop_nulls("label").drop("skipped").equals(expected)
    assert package.read_table(store="store").equals(expected)
    assert "truth" in package.read_table("evaluate", "confusion", store="store").columns
    assert package.read_table("index", store="store")["skipped"].count() == 1
    with pytest.raises(InputError, match="Did you mean 'confusion'"):
        package.read_table("evaluate", "confusions", store="store")


def test_list_gets_one_row_for_each_entry(photos, label_images, ovda):
    bags, sneakers = sorted(photos.glob("Bag/*")), sorted(photos.glob("Sneaker/*"))
    paths = [sneakers[0], bags[1].absolute(), photos / "missing.png", bags[0], sneakers[0]]
    column = pl.Series(list(map(str, paths)))
    table = label_images(column, CLASSES, corrections={bags[0]: "Trouser"})
    assert table["path"].to_list() == column.to_list()
    assert table["label"].to_list() == ["Sneaker", "Bag", None, "Trouser", "Sneaker"]
    assert table["skipped"].to_list() == [None, None, "no such file", None, None]
    assert label_images(paths, CLASSES, corrections=table.filter("known")).equals(table)
    assert ovda("export", "sorted", "--format", "folders").code == 0
    assert len(list(Path("sorted").rglob("*.png"))) == 3


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
def test_command_takes_a_list_file(photos, adapt, name):
    paths = [file.relative_to(photos).as_posix() for file in sorted(photos.glob("*/*"))[::5]]
    (photos / name).write_text("\r\n".join(["path"] * name.endswith(".csv") + paths + [""]))
    result = adapt(photos / name, "--method", "zero-shot")
    assert (result["dataset"], result.read_table("predict")["path"].to_list()) == ("photos", paths)


def test_list_of_urls(photos, label_images, tmp_path):
    prefix = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(photos / "Bag"), prefix, recursive=True)
    urls = [f"{prefix}/{file.name}" for file in photos.glob("Bag/*")]
    table = label_images([*urls, f"{prefix}/missing.png"], CLASSES)
    assert table["skipped"].to_list() == [None] * 6 + ["no such file"]


@pytest.mark.parametrize(
    ("locations", "expected"),
    [
        (["/a/bc/x", "/a/bd/y"], ("/a", ["bc/x", "bd/y"])),
        (["/a/x", "/b/y"], ("/", ["a/x", "b/y"])),
        (["s3://bucket/x"], ("s3://bucket", ["x"])),
    ],
)
def test_common_directory(locations, expected):
    assert split_common_directory(locations) == expected


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "source is empty"),
        (["a.png", None], {}, r"source\[1\] is None"),
        (pl.DataFrame({"path": ["a.png"]}), {}, "cannot be a DataFrame"),
        (["a.png", "memory://a/b.png"], {}, "no common directory"),
        (["memory://a/b.png", "memory://c/d.png"], {}, "no common directory"),
        (["memory://a/b.png", "memory://a/../d.png"], {}, "Normalize it"),
        ("photos", {"modle": "x"}, "Did you mean 'model'"),
        ("photos", {"until": "index"}, "Omit `until`"),
        ("photos", {"truth": ["Bag"]}, "truth must be a file"),
    ],
)
def test_wrong_arguments(source, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        package.label_images(source, CLASSES, store=tmp_path, **options)


@pytest.mark.parametrize("method", ["consensus", "pest"])
def test_probabilities_and_embeddings(method, photos, adapt, ovda, small_pest, tiny_dinov2):
    arguments = [photos, *small_pest, "--method", method]
    arguments += [f"--set=encode.vision={tiny_dinov2}", "--set=train.epochs=1", "--probabilities"]
    result = adapt(*arguments, "--embeddings", "--out", "labels.parquet")
    table = pl.read_parquet("labels.parquet")
    probabilities = table.select(f"probability_{name}" for name in CLASSES).to_numpy()
    assert [CLASSES[index] for index in probabilities.argmax(1)] == table["label"].to_list()
    assert probabilities.max(1) == pytest.approx(table["confidence"].to_numpy(), abs=1e-5)
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.linalg.norm(table["embedding"].to_numpy(), axis=1) == pytest.approx([1] * 18, abs=1e-3)
    assert table.select(result.read_table("predict").columns).equals(result.read_table("predict"))

    assert (
        ovda("predict", ".ovda", photos, "--probabilities", "--embeddings", "--out", "new.parquet").code == 0
    )
    for column in ("probability_Bag", "embedding"):
        assert pl.read_parquet("new.parquet")[column].to_numpy() == pytest.approx(
            table[column].to_numpy(), abs=0.02
        )

    assert adapt(*arguments, "--out", "labels.csv").ran == []
    shutil.copyfile("labels.csv", "untagged.csv")
    adapt(*arguments[:-1], "--out", "untagged.csv")
    assert "End --out in .parquet" in ovda("adapt", *arguments, "--embeddings", "--out", "labels.csv").err
    assert "Give one" in ovda("adapt", *arguments).err


def test_classifier_takes_directories_and_arrays(photos, adapt):
    result = adapt(photos, "--method", "zero-shot")
    classifier, files = package.load(result["classifier"]), sorted(photos.glob("*/*"))
    expected = [prediction.label for prediction in classifier.predict(files)]
    assert set(expected) == set(CLASSES)
    grey = np.stack([np.asarray(Image.open(file).convert("L")) for file in files])
    rgb = grey[..., None].repeat(3, 3)
    archive = shutil.make_archive("photos", "zip", photos)
    paths = np.array(list(map(str, files)))
    for images in (
        photos,
        archive,
        sorted(photos.iterdir()),
        paths,
        list(grey),
        grey[..., None],
        rgb,
        torch.tensor(rgb),
    ):
        assert [prediction.label for prediction in classifier.predict(images)] == expected
    assert [prediction.label for prediction in classifier.predict(rgb[0])] == expected[:1]
    table = classifier.predict_table([photos, rgb[0]], top_k=2)
    assert table["path"].to_list() == [*(str(file.absolute()) for file in files), None]
    assert table["label"].to_list() == [*expected, expected[0]]
    for images in (rgb / 255, rgb.transpose(0, 3, 1, 2), grey, [None]):
        with pytest.raises(InputError, match=r"Give (uint8|a path)"):
            classifier.predict(images)


def test_scheduled_prediction_shares_the_feature_cache(photos, ovda, tiny_clip, copy_images):
    Path("shop.yaml").write_text(f"data: photos\nmethod: zero-shot\nmodel: {tiny_clip}")
    assert ovda("adapt", "shop.yaml").code == 0
    copy_images(photos, slice(6, 8))
    table, summary = predict_new_images(resolve_run(Request(source="shop.yaml")))
    assert (summary["labelled"], summary["encoded"]) == (6, 6)
    stages = json.loads(ovda("adapt", "shop.yaml", "--json").out)["stages"]
    assert [stage["encoded"] for stage in stages if stage["stage"] == "encode-images"] == [0]
    assert set(table[:, :2].rows()) < set(package.read_table()[:, :2].rows())
