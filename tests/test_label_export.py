"""Exports of labelled images: each format's layout, repeated exports, and files that must survive them."""

import json
import os
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import polars as pl
import pytest

from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.export import managed_directory
from ovda.export.labels import LabelExport, export_labels
from ovda.io.hashing import hash_bytes

LABELS = {"a.jpg": "cat", "a.png": "dog", "test/val2017/b &?#%.jpg": "cat", "2024/猫/c.jpg": "dog"}


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports `labels`, by path, to `out/`. Each image's content is its path, since nothing decodes it."""
    monkeypatch.chdir(tmp_path)

    def run_export(labels, format_name="folders", columns=None, contents=None, **options):
        digests = []
        for path in labels:
            data = (contents or {}).get(path, path).encode()
            (file := Path("photos", path)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
            digests.append(hash_bytes(data))
        table = pl.DataFrame(
            {"path": list(labels), "label": list(labels.values()), "confidence": 1.0, "digest": digests}
            | (columns or {})
        )
        source, class_names = Source(str(tmp_path / "photos")), sorted(set(labels.values()))
        request = LabelExport(format_name=format_name, output_directory=str(tmp_path / "out"), **options)
        files = [(source, path) for path in labels]
        return export_labels(table, class_names, files, [source.location], request)

    return run_export


def read_tree(directory="out"):
    files = (file for file in Path(directory).rglob("*") if file.is_file() and file.name[0] != ".")
    return {file.relative_to(directory).as_posix(): file.read_text() for file in files}


def build_tree(labels):
    return {f"{label}/{path}": path for path, label in labels.items()}


def test_folders_set_doubtful_and_unlisted_images_apart(export):
    columns = {
        "confidence": [0.9, 0.3, 0.9, 0.9],
        "fits_no_class": [False, False, True, True],
        "suggested_class": [None, None, "../fox", None],
    }
    labels = dict(zip("abcd", ["_doubtful", "a/b", "a/b", "a/b"], strict=True))
    assert export(labels, columns=columns, min_confidence=0.8)["doubtful"] == 3
    assert read_tree() == {
        "_doubtful_/a": "a",
        "_doubtful/a_b/b": "b",
        "_no_class/_._fox/c": "c",
        "_no_class/d": "d",
    }


@pytest.mark.parametrize("use_links", [False, True])
def test_repeated_export_moves_only_relabelled_images(export, use_links):
    export(LABELS, use_links=use_links)
    assert read_tree() == build_tree(LABELS)
    summary = export(corrected := LABELS | {"2024/猫/c.jpg": "cat"}, use_links=use_links)
    assert (summary["written"], summary["moved"]) == ((1, 0) if use_links else (0, 1))
    assert read_tree() == build_tree(corrected)
    assert not Path("out/dog/2024").exists()
    export(LABELS, use_links=not use_links)
    assert read_tree() == build_tree(LABELS)
    assert {Path("out", target).is_symlink() for target in read_tree()} == {not use_links}
    assert read_tree("photos") == {path: path for path in LABELS}


def test_files_of_the_user_are_never_moved_or_replaced(export):
    user_files = {"cat/a": "other content", "cat/b": "b", "cat/notes.txt": "notes"}
    Path("out/cat").mkdir(parents=True)
    for path, content in user_files.items():
        Path("out", path).write_text(content)
    export(dict.fromkeys("abcd", "cat"))
    assert read_tree()[f"cat/a-{hash_bytes(b'a')[:8]}"] == "a"
    Path("out/cat/c").write_text("retouched")
    stat = os.stat("out/cat/d")
    Path("out/cat/d").write_text("D")  # an edit that keeps both size and time
    os.utime("out/cat/d", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    export(labels := dict.fromkeys("abcd", "dog"))
    assert read_tree() == user_files | {"cat/c": "retouched", "cat/d": "D"} | build_tree(labels)


def test_the_last_copy_of_an_image_is_kept(export):
    export({"a": "cat", "b": "cat"})
    shutil.rmtree("photos")
    summary = export({"a": "cat"}, contents={"a": "a new image"})
    assert summary["retained"] == 2
    assert sorted(read_tree().values()) == ["a", "a new image", "b"]


def test_interrupted_export_is_completed(export, monkeypatch):
    read_content = managed_directory._read_content

    def fail_at_last_image(operation):
        if operation.entry_index == len(LABELS) - 1:
            raise OSError("disk full")
        return read_content(operation)

    with monkeypatch.context() as patch:
        patch.setattr(managed_directory, "_read_content", fail_at_last_image)
        with pytest.raises(OSError, match="disk full"):
            export(LABELS)
    with open("out/.ovda-folders.jsonl", "a") as journal:
        journal.write('\n{"target": "cat/')
    summary = export(labels := dict.fromkeys(LABELS, "fox"))
    assert (summary["moved"], summary["written"], read_tree()) == (3, 1, build_tree(labels))


def test_class_directory_that_links_to_the_source_is_refused(export):
    export({"a": "cat"})
    shutil.rmtree("out/cat")
    Path("out/cat").symlink_to(Path("photos").absolute())
    with pytest.raises(InputError, match="is inside the source"):
        export({"a": "cat"})
    export({"a": "dog"})
    assert read_tree("photos") == {"a": "a"}


def test_imagefolder_has_one_split_and_keeps_edited_metadata(export):
    export(LABELS, "imagefolder")
    metadata = pl.read_csv(file := Path("out/train/metadata.csv"))
    assert {Path("out/train", name).read_text(): label for name, label in metadata[:, :2].rows()} == LABELS
    assert "testset/valset2017/b &?#%.jpg" in metadata["file_name"]
    file.write_text(edited := file.read_text().replace(",cat,", ",dog,"))
    with pytest.raises(InputError, match=r"metadata\.csv was edited"):
        export(LABELS | {"new.jpg": "cat"}, "imagefolder")
    assert (file.read_text(), Path("out/train/new.jpg").exists()) == (edited, False)


@pytest.mark.parametrize("label", ["None", "007", "=1+1", "true"])
def test_imagefolder_uses_parquet_for_labels_that_csv_would_change(export, label):
    export({"a.jpg": "cat"}, "imagefolder")
    export({"a.jpg": label}, "imagefolder")
    assert sorted(os.listdir("out/train")) == ["a.jpg", "metadata.parquet"]
    assert pl.read_parquet("out/train/metadata.parquet")["label"].to_list() == [label]


def test_label_studio_tasks_match_the_config(export):
    export(labels := LABELS | {"a.png": '<b>"$path"'}, "label-studio")
    choices = ElementTree.parse("out/config.xml").find("Choices")
    assert [choice.get("alias", choice.get("value")) for choice in choices] == [
        *sorted(set(labels.values())),
        "none of these",
    ]
    assert not [choice for choice in choices if "$" in choice.get("value")]
    exported = {}
    for task in json.loads(Path("out/tasks.json").read_text()):
        [path] = parse_qs(urlsplit(task["data"]["image"]).query)["d"]
        [result] = task["predictions"][0]["result"]
        assert (result["from_name"], result["to_name"]) == (choices.get("name"), choices.get("toName"))
        [exported[Path("out", path).read_text()]] = result["value"]["choices"]
    assert exported == labels


def test_fiftyone_ids_are_unique_without_extensions(export):
    export(LABELS, "fiftyone")
    content = json.loads(Path("out/labels.json").read_text())
    images = {os.path.splitext(path)[0]: text for path, text in read_tree("out/data").items()}
    assert {images[key]: content["classes"][row["label"]] for key, row in content["labels"].items()} == LABELS


def test_export_command_follows_corrections_and_writes_no_weights(photos, adapt, ovda):
    labels = dict(adapt(photos, "--method", "zero-shot").read_table("predict")[:, :2].rows())
    arguments = ["export", "sorted", "--format", "folders", "--min-confidence", 0]
    assert "18 written" in ovda(*arguments).out
    path = next(path for path, label in labels.items() if label != "Trouser")
    Path("corrections.csv").write_text(f"path,label\n{path},Trouser\n")
    adapt(photos, "--method", "zero-shot", "--corrections", "corrections.csv")
    assert json.loads(ovda(*arguments, "--json").out)["moved"] == 1
    files = {file.relative_to("sorted").as_posix() for file in Path("sorted").glob("*/**/*.*")}
    assert files == set(build_tree(labels | {path: "Trouser"}))

    shutil.make_archive("photos", "zip", photos)
    adapt("photos.zip", "--method", "zero-shot", "--store", "zipped")
    for options, message in (
        ([photos / "sorted", "--format", "folders"], "is inside the source"),
        (["memory://out", "--format", "fiftyone"], "writes to a local directory"),
        (["out", "--format", "folders", "--onnx"], "apply to a classifier"),
        (["out", "--link"], "need --format"),
        (["out", "--format", "folders", "--min-confidence", 50], "from 0 to 1"),
        (["out", "--format", "folders", "--link", "--store", "zipped"], "--link needs a local directory"),
    ):
        output = ovda("export", *options)
        assert (output.code, message in output.err) == (2, True), output.err


def test_predict_sorts_new_images(photos, adapt, ovda, copy_images):
    adapt(photos, "--method", "zero-shot")
    new_photos = copy_images(Path("new"), slice(6, 8))
    shutil.copy(next(photos.glob("Bag/*")), "single.png")
    options = ["--format", "folders", "--min-confidence", 0, "--out"]
    expected = set()
    for images in ([new_photos], ["single.png", photos.absolute() / ".." / "single.png"]):
        rows = json.loads(ovda("predict", ".ovda", *images, "--json").out)["rows"]
        expected |= {f"{row['label']}/{row['path'].rpartition('../')[2]}" for row in rows}
        assert ovda("predict", ".ovda", *images, *options, "sorted").code == 0
    assert {file.relative_to("sorted").as_posix() for file in Path("sorted").rglob("*.png")} == expected
    assert len(expected) == 7
    assert "is inside the source" in ovda("predict", ".ovda", new_photos, *options, "new/sorted").err
    assert "needs a directory" in ovda("predict", ".ovda", new_photos, "--format", "folders").err


def test_edited_exports_are_read_back(photos, adapt, ovda):
    (photos / "Bag").rename(photos / "my test")  # which imagefolder renames
    arguments = [photos, "--method", "zero-shot", "--classes", "Bag,Sneaker,Trouser"]
    adapt(*arguments)
    for format_name in ("imagefolder", "label-studio"):
        assert ovda("export", format_name, "--format", format_name).code == 0
    row = pl.read_csv(metadata_file := "imagefolder/train/metadata.csv").tail(1)
    row.with_columns(label=pl.lit("Trouser")).write_csv(metadata_file)
    tasks = json.loads(Path("label-studio/tasks.json").read_text())
    [task] = [task for task in tasks if task["data"]["path"] == row["path"].item()]
    task["annotations"] = [
        {"result": [task["predictions"][0]["result"][0] | {"value": {"choices": ["Trouser"]}}]}
    ]
    Path("annotated.json").write_text(json.dumps(tasks))
    for file in (metadata_file, "annotated.json"):
        labels = adapt(*arguments, "--corrections", file).read_table("predict")
        assert labels.filter("known")[:, :2].rows() == [(row["path"].item(), "Trouser")]
