"""Label Studio's exports and Hugging Face's metadata files, read as corrections or truth."""

import json
from pathlib import Path

import polars as pl
import pytest

from ovda.datasets.class_names import ClassList, create_class_name
from ovda.datasets.label_files import read_annotations
from ovda.datasets.path_matching import ImageFinder
from ovda.errors import InputError
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run

DIGESTS = {"train/a/1.jpg": "1" * 64, "test/a/1.jpg": "2" * 64, "test/é b.jpg": "3" * 64}


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(name, content):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        classes = ClassList([create_class_name("cat"), create_class_name("dog")])
        finder = ImageFinder(str(tmp_path / "photos"), DIGESTS, lambda: DIGESTS)
        return dict(read_annotations(str(file), "truth file", classes, finder).rows())

    return write_and_read


def create_annotation(*choices, from_name="label", **fields):
    return {"result": [{"type": "choices", "from_name": from_name, "value": {"choices": choices}}], **fields}


@pytest.mark.parametrize(
    "image",
    [
        "/data/local-files/?d=photos/test/%C3%A9%20b.jpg",
        "http://localhost:8080/data/local-files/?d=test/%C3%A9%20b.jpg",
        "/data/upload/3/0a1b2c3d-%C3%A9%20b.jpg",
        "s3://bucket/photos/test/é b.jpg",
        "https://example.com/photos/test/%C3%A9%20b.jpg?size=1",
    ],
)
def test_image_url_is_matched_in_every_label_studio_format(read_file, image):
    task = {"data": {"image": image}, "annotations": [create_annotation("dog", from_name="animal")]}
    for name, content in (
        ("full.json", [task]),
        ("min.json", [{"image": image, "id": 1, "choice": "dog"}]),
        ("export.csv", f'"annotator","choice","id","image"\n1,"dog",1,"{image}"\n'),
    ):
        assert read_file(name, content) == {"test/é b.jpg": "dog"}, name


@pytest.mark.parametrize(
    ("annotations", "expected_label"),
    [
        ([], None),
        ([create_annotation("cat", was_cancelled=True)], None),
        ([create_annotation("dog"), create_annotation("dog"), {"result": []}], "dog"),
        ([create_annotation("cat"), create_annotation("dog", ground_truth=True)], "dog"),
        ([create_annotation("none of these")], "none of these"),
    ],
)
def test_only_annotations_give_labels(read_file, annotations, expected_label):
    data = {"image": "moved.jpg", "digest": "2" * 64, "label": "cat"}
    task = {"data": data, "annotations": annotations, "predictions": [create_annotation("cat")]}
    assert read_file("export.json", [task]).get("test/a/1.jpg") == expected_label


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{", "is not valid JSON"),
        ({"a.jpg": "cat"}, "must be a list of objects"),
        ([{"text": "a"}], "row 1: there is no key path"),
        ([{"image": "a.jpg", "animal": "cat"}], "has the key label or choice"),
        ([{"data": {}, "annotations": [7]}], "row 1: annotations.0 is not as in a Label Studio task"),
        ([{"id": 8, "data": {}, "annotations": [create_annotation("cat", "dog")]}], "id 8 has the choices"),
    ],
)
def test_invalid_json_file_is_rejected(read_file, content, message):
    with pytest.raises(InputError, match=message):
        read_file("export.json", content)


def test_file_name_is_relative_to_the_metadata_file(read_file):
    assert read_file("photos/test/metadata.csv", "file_name,label\na/1.jpg,cat\n") == {"test/a/1.jpg": "cat"}
    line = json.dumps({"file_name": "a/1.jpg", "label": "dog"})
    assert read_file("photos/train/metadata.jsonl", line + "\n") == {"train/a/1.jpg": "dog"}
    assert read_file("metadata.csv", "file_name,label\ntest/a/1.jpg,cat\n") == {"test/a/1.jpg": "cat"}


def test_exports_are_read_back(photos, adapt, ovda):
    predictions = adapt(photos, "--method", "zero-shot").read_table("predict")
    for format_name in ("imagefolder", "label-studio"):
        assert ovda("export", format_name, "--format", format_name).code == 0
    tasks = json.loads(Path("label-studio/tasks.json").read_text())
    Path("annotated.json").write_text(
        json.dumps([task | {"annotations": task["predictions"]} for task in tasks])
    )
    for file in ("imagefolder/train/metadata.csv", "annotated.json"):
        dataset = resolve_run(Request(source="photos", corrections=file)).dataset
        assert dataset.corrections.equals(predictions.select("path", "label").sort(pl.col("path")))
