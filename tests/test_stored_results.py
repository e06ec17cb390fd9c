"""User files and stored results: overwriting, digests, default runs, retention and interrupted exports."""

import json
import os
import shutil
import stat
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import fsspec
import polars as pl
import pytest
from conftest import CLASSES
from moto.server import ThreadedMotoServer

import ovda as package
from ovda.errors import InputError, OvdaError
from ovda.io.hashing import generate_unique_name
from ovda.pipeline.request import Request, open_store
from ovda.pipeline.resolution import resolve_run
from ovda.runs import garbage_collection
from ovda.runs.executor import Executor, execute_plan
from ovda.runs.records import read_run
from ovda.store.store import Store

OTHER_CLASSES = ["hat", "sock"]
POINTER = Path(".ovda/current/shop/zero-shot.json")
UPL_SETTINGS = {"labels.k": 3, "train.prompts": 1, "train.length": 2, "train.epochs": 1, "train.views": 1}


@pytest.fixture(scope="module")
def template(tmp_path_factory, sample, tiny_clip):
    """A store with a UPL run and two promoted zero-shot runs."""
    directory = tmp_path_factory.mktemp("template")
    for name in CLASSES:
        (directory / "photos" / name).mkdir(parents=True)
        for file in sorted((sample / name).iterdir())[:4]:
            shutil.copy(file, directory / "photos" / name)
    fields = {"data": str(directory / "photos"), "method": "zero-shot", "model": tiny_clip}

    def write_manifest(path="shop.yaml", **overrides):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(json.dumps(fields | {"classes": CLASSES} | overrides))
        return path

    def run_manifest(path, **options):
        return execute_plan(resolve_run(Request(source=path, **options)), Executor())

    with chdir(directory):
        trained = run_manifest(write_manifest(), method="upl", settings=UPL_SETTINGS)
        first = run_manifest(write_manifest())
        second = run_manifest(write_manifest(classes=OTHER_CLASSES))
    return SimpleNamespace(
        directory=directory,
        photos=directory / "photos",
        write_manifest=write_manifest,
        trained=trained["run"],
        first=first["run"],
        second=second["run"],
    )


@pytest.fixture
def project(template, tmp_path, monkeypatch):
    """A working directory with a copy of the template's store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(garbage_collection, "GRACE_SECONDS", 0)
    shutil.copytree(template.directory / ".ovda", ".ovda")
    template.write_manifest()
    return template


@pytest.fixture(scope="module")
def s3_endpoint():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    """A file system with the empty bucket `results`."""
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": s3_endpoint, "key": "a", "secret": "b"})
    filesystem = fsspec.filesystem("s3")
    filesystem.mkdir("results")
    yield filesystem
    filesystem.invalidate_cache()
    for key in filesystem.find("results"):
        filesystem.call_s3("delete_object", Bucket="results", Key=key.removeprefix("results/"))
    filesystem.rmdir("results")


def assert_rejected(output, message="would overwrite"):
    assert (output.code, message in output.err) == (2, True), output.err


def get_file(run_id, stage, name="table"):
    return Path(".ovda", read_run(open_store(None), run_id).get_artifact(stage).files[name].path)


def rewrite_untagged(path, data=None):
    """Replace the inode, as `sed -i` does. With the same data, this gives a file of an earlier release."""
    data = data or Path(path).read_bytes()
    Path(path).unlink()
    Path(path).write_bytes(data)


def corrupt_file(path):
    path.write_bytes(path.read_bytes()[:-128] + bytes(128))


def get_table_writing_commands(project):
    return [
        ["adapt", "shop.yaml"],
        ["show", "predict"],
        ["predict", ".ovda", project.photos],
    ]


def clone_run(run_id, classifier_digest, image_count=12, **fields):
    """Record a later run with another result, without computing one."""
    store = open_store(None)
    run = read_run(store, run_id).model_copy(update={"id": generate_unique_name(), "trial": None} | fields)
    artifact = run.get_artifact("predict")
    artifact.inputs["classifier"] = classifier_digest
    artifact.summary = artifact.summary.model_copy(update={"images": image_count})
    run.save(store)
    return run.id


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na.png,Bag\n",
        "path,label,confidence\na.png,Bag,0.9\n",
        "path,label,confidence\na.png,Bag,0.9123456789012345\n",
        "path,label,confidence,note\na.png,Bag,0.912345,checked\n",
        "label,prompt\nBag,a leather bag.\n",
    ],
)
def test_user_table_is_not_overwritten(project, ovda, text):
    Path("mine.csv").write_text(text)
    Path("link.csv").symlink_to("mine.csv")
    for arguments in [*get_table_writing_commands(project), ["show", "prompts"]]:
        for name in ("mine.csv", "link.csv"):
            assert_rejected(ovda(*arguments, "--out", name))
    assert Path("mine.csv").read_text() == text


def test_store_file_and_shard_are_not_overwritten(project, ovda):
    pl.DataFrame({"image": [{"bytes": b"png"}], "label": [0]}).write_parquet("train.parquet")
    Path("link.parquet").symlink_to(get_file(project.first, "predict"))
    for path, message in (
        (Path("train.parquet"), "would overwrite"),
        (get_file(project.first, "predict"), "a store's file"),
        (Path("link.parquet"), "a store's file"),
    ):
        expected = path.read_bytes()
        for arguments in get_table_writing_commands(project):
            assert_rejected(ovda(*arguments, "--out", path), message)
        assert path.read_bytes() == expected


@pytest.mark.parametrize("write_edit", [Path.write_bytes, rewrite_untagged])
def test_edited_output_is_not_overwritten(project, ovda, write_edit):
    assert ovda("promote", project.first).code == 0
    stages = [["show", stage, "--run", project.trained] for stage in ("pseudo-label", "prompts")]
    for index, arguments in enumerate([*get_table_writing_commands(project), *stages]):
        path = Path(f"{index}.csv")
        assert ovda(*arguments, "--out", path).code == 0
        table = pl.read_csv(path, infer_schema=False)
        table[0, "label"] = "Sneaker" if table[0, "label"] != "Sneaker" else "Bag"
        write_edit(path, edited := table.write_csv().encode())
        assert_rejected(ovda(*arguments, "--out", path))
        assert path.read_bytes() == edited


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet"])
@pytest.mark.parametrize("is_tagged", [True, False])
def test_unedited_output_is_replaced_and_keeps_its_mode(project, ovda, name, is_tagged):
    Path("out").mkdir()
    path = Path("out", name)
    read_table = pl.read_csv if name.endswith(".csv") else pl.read_parquet
    for arguments in get_table_writing_commands(project):
        path.unlink(missing_ok=True)
        path.touch()
        for run_id, classes in ((project.first, CLASSES), (project.second, OTHER_CLASSES)):
            if not is_tagged:
                rewrite_untagged(path)
            path.chmod(0o640)
            project.write_manifest(classes=classes)
            assert ovda("promote", run_id).code == 0
            assert ovda(*arguments, "--out", path).code == 0
            assert set(read_table(path)["label"]) <= set(classes)
            assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert os.listdir("out") == [name]


def test_predict_flow_does_not_overwrite_user_table(project, prefect_server):
    Path("mine.csv").write_text("path,label\n")
    with pytest.raises(InputError, match="would overwrite"):
        package.flows.predict("shop.yaml", out="mine.csv")


@pytest.mark.parametrize("arguments", [["report", "--out", "a.html"], ["deploy", "shop.yaml", "--out", "a"]])
def test_edited_report_and_deployment_file_are_not_overwritten(project, ovda, arguments):
    path = Path(arguments[-1])
    assert ovda(*arguments).code == 0
    rewrite_untagged(path)
    assert ovda(*arguments).code == 0
    path.write_bytes(edited := path.read_bytes() + b"\n# my notes")
    assert_rejected(ovda(*arguments))
    assert path.read_bytes() == edited
    rewrite_untagged(path, b"<!doctype html><html>mine</html>")
    assert_rejected(ovda(*arguments))


def test_s3_output_is_replaced_only_if_unedited(project, ovda, s3):
    url = "s3://results/labels.csv"
    for arguments in (["prompts"], ["predict", "--limit", 2], ["pseudo-label", "--run", project.trained]):
        assert ovda("show", *arguments, "--out", url).code == 0
    s3.pipe_file(url, edited := s3.cat_file(url).replace(b",Bag,", b",Trouser,", 1))
    assert_rejected(ovda("show", *arguments, "--out", url))
    assert s3.cat_file(url) == edited


def test_missing_bucket_is_not_created(project, ovda, s3):
    for arguments in (
        ["adapt", "shop.yaml", "--store", "s3://mistyped/store"],
        ["adapt", "shop.yaml", "--out", "s3://mistyped/a.csv"],
        ["predict", ".ovda", project.photos, "--out", "s3://mistyped/a.csv"],
        ["report", "--out", "s3://mistyped/a.html"],
        ["export", "s3://mistyped/export"],
        ["compare", "shop.yaml", "--out", "s3://mistyped/study"],
        ["compare", "shop.yaml", "--store", "s3://mistyped/store"],
    ):
        assert_rejected(ovda(*arguments), "bucket 'mistyped'")
    with pytest.raises(FileNotFoundError):
        Store("s3://mistyped/store").put("stages", "a.bin", b"data")
    assert "mistyped" not in s3.ls("", refresh=True)


def test_corrupt_classifier_is_rejected_at_every_location(project, ovda):
    file = get_file(project.second, "encode-text", "classifier")
    assert ovda("export", "exported").code == 0
    Path("link.safetensors").symlink_to(file)
    Path("renamed.safetensors").write_bytes(file.read_bytes().replace(b"sock", b"rock"))
    copy = Path(shutil.copy(file, "copy.safetensors"))
    for path in (file, copy, Path("exported/classifier.safetensors")):
        corrupt_file(path)
    for location in (".ovda", POINTER, file, "link.safetensors", "renamed.safetensors", copy, "exported"):
        with pytest.raises(OvdaError, match="changed since it was written"):
            package.load(location)


def test_classifier_without_embedded_digest_loads_unless_zeroed(project):
    path = Path("old.safetensors")
    data = get_file(project.second, "encode-text", "classifier").read_bytes()
    path.write_bytes(data.replace(b'\\"digest', b'\\"unused'))
    assert package.load(path).classes == OTHER_CLASSES
    corrupt_file(path)
    with pytest.raises(OvdaError, match="changed since it was written"):
        package.load(path)


def test_default_run_follows_rollback(project, ovda, run_json, caplog):
    assert ovda("promote", project.first).code == 0
    assert run_json("show", "predict")["run"] == project.first
    assert f"current run {project.first}" in caplog.text
    assert run_json("export", "exported")["run"] == project.first

    partial_run = run_json("adapt", "shop.yaml", "--until", "prompts")["run"]
    assert [run_json("show", stage)["run"] for stage in ("prompts", "predict")] == [
        partial_run,
        project.first,
    ]
    unpromoted_run = run_json("adapt", "shop.yaml", "--classes", ",".join(OTHER_CLASSES))["run"]
    assert run_json("show", "predict")["run"] == unpromoted_run
    assert package.load(".ovda").classes == CLASSES


def test_predict_selects_dataset_and_run(project, ovda, run_json):
    def get_labels(*arguments):
        return {row["label"] for row in run_json("predict", ".ovda", project.photos, *arguments)["rows"]}

    clone_run(project.first, "other", dataset="other", source="/other")
    assert_rejected(ovda("predict", ".ovda", project.photos), "several data sets")
    assert get_labels("--dataset", "shop") <= set(OTHER_CLASSES)
    assert get_labels("--dataset", "other") == get_labels("--run", project.first) <= set(CLASSES)
    assert_rejected(ovda("predict", POINTER, project.photos, "--run", project.first), "is not a store")


def test_second_source_cannot_take_over_dataset_name(project, ovda, run_json, prefect_server):
    copy = shutil.copytree(project.photos, Path("copy").absolute())
    manifest = project.write_manifest("other/shop.yaml", data=str(copy))
    output = ovda("adapt", manifest)
    assert (output.code, json.loads(POINTER.read_text())["run"]) == (2, project.second)
    assert f"ovda promote {project.second} --source {copy}" in output.err
    with pytest.raises(InputError, match="another `name`"):
        package.flows.predict(manifest)

    assert ovda("promote", project.second, "--source", copy).code == 0
    accepted_run = run_json("adapt", manifest)["run"]
    assert run_json("show", "predict")["run"] == accepted_run
    copy.rename("moved")
    assert run_json("adapt", project.write_manifest(data="moved"))["current"]


@pytest.mark.parametrize("removed", [["run"], ["pointer"], ["labels"], ["run", "labels"]], ids="+".join)
def test_max_changed_holds_run_after_baseline_file_is_removed(project, ovda, run_json, removed):
    paths = {
        "run": Path(f".ovda/runs/{project.second}.json"),
        "pointer": POINTER,
        "labels": get_file(project.second, "predict"),
    }
    for name in removed:
        paths[name].unlink()
    output = ovda("adapt", project.write_manifest(max_changed=0.1))
    held_run = run_json("status")["runs"][0]
    assert (output.code, held_run["state"]) == (1, "held")
    assert f"ovda promote {held_run['run']}" in output.err
    assert ovda("promote", held_run["run"]).code == 0
    assert run_json("adapt", "shop.yaml")["current"]


def test_max_changed_baseline_is_rebuilt(project, run_json):
    get_file(project.second, "predict").unlink()
    assert run_json("adapt", project.write_manifest(classes=OTHER_CLASSES, max_changed=0))["current"]


def test_gc_counts_distinct_results_and_lists_runs(project, ovda, run_json):
    project.write_manifest(classes=OTHER_CLASSES)
    reruns = [run_json("adapt", "shop.yaml")["run"] for _ in range(3)]
    for index in range(3):
        clone_run(project.second, f"sample {index}", image_count=4)
    cell_ids = [clone_run(project.second, f"cell {index}") for index in range(3)]
    Path(".ovda/comparisons/study").mkdir(parents=True)
    pl.DataFrame({"run": cell_ids}).write_parquet(".ovda/comparisons/study/cells.parquet")
    arguments = ["gc", "--days", 0, "--keep", 2]
    listing = ovda(*arguments, "--dry-run").out
    result = run_json(*arguments)
    assert ovda("promote", project.first).code == 0
    assert {*reruns[:2], *cell_ids} <= set(result["removed_runs"])
    assert all(run_id in listing for run_id in result["removed_runs"])


@pytest.mark.parametrize("has_run_record", [True, False])
def test_gc_keeps_trained_classifier_unless_keep_is_given(project, run_json, has_run_record):
    file = get_file(project.trained, "train", "classifier")
    for index in range(3):
        clone_run(project.first, f"later {index}", method="upl")
    if not has_run_record:
        Path(f".ovda/runs/{project.trained}.json").unlink()
    run_json("gc", "--days", 0)
    assert package.load(file).classes == CLASSES
    assert Path(f".ovda/runs/{project.trained}.json").exists() == has_run_record
    assert file.with_name("record.json").exists()
    run_json("gc", "--days", 0, "--keep", 3)
    assert not file.exists()


def test_generated_table_is_not_overwritten_as_split_list(project, ovda):
    shutil.copytree(project.photos, "copy")
    assert ovda("show", "predict", "--limit", 4, "--out", "copy/train.csv").code == 0
    splits = {"train": {"file": "train.csv", "path": "{path}"}, "test": "Trouser"}
    manifest = project.write_manifest("lists.yaml", data="copy", splits=splits)
    assert_rejected(ovda("adapt", manifest, "--out", "copy/train.csv"), "which this run reads")


def test_copied_store_is_hashed_once(project, run_json, monkeypatch):
    read_paths, read_file = [], Store.read

    def record_read(store, file):
        read_paths.append(file.path)
        return read_file(store, file)

    def reject_write(*_):
        raise PermissionError("read-only file system")

    monkeypatch.setattr(Store, "read", record_read)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write_record", reject_write)
        assert run_json("status", "shop.yaml")["up_to_date"]
    assert run_json("status", "shop.yaml")["up_to_date"]
    read_paths.clear()
    assert run_json("status", "shop.yaml")["up_to_date"]
    assert read_paths == []
    corrupt_file(get_file(project.first, "predict"))
    assert not run_json("status", "shop.yaml")["up_to_date"]


def test_export_ignores_leftovers_but_not_user_files(project, ovda):
    Path("out/.ovda-a1b2c3d4/model").mkdir(parents=True)
    for user_file in ("README.md", "model/open_clip_config.json", ".ovda-notes/todo.txt"):
        (path := Path("out", user_file)).parent.mkdir(exist_ok=True)
        path.write_text("mine")
        assert_rejected(ovda("export", "out"), "is not an empty directory")
        assert path.read_text() == "mine"
        path.unlink()
    assert ovda("export", "out").code == 0
    assert sorted(os.listdir("out")) == ["README.md", "classifier.safetensors", "model"]
    Path("out/README.md").unlink()  # a partial export without a journal
    assert ovda("export", "out").code == 0
    assert_rejected(ovda("export", "out"), "it holds a complete export")


def test_export_replaces_partly_moved_export(project, ovda, monkeypatch):
    def interrupt_before_classifier(move):
        def move_entry(source, target):
            if Path(target).name == "classifier.safetensors":
                raise KeyboardInterrupt
            return move(source, target)

        return move_entry

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, interrupt_before_classifier(getattr(os, name)))
        assert ovda("export", "out", "--images").code == 1
    Path("out/.ovda-a1b2c3d4").mkdir()
    assert ovda("export", "out", "--run", project.first).code == 0
    assert sorted(os.listdir("out")) == ["README.md", "classifier.safetensors", "model"]
    assert package.load("out").classes == CLASSES


def test_export_ignores_s3_marker_and_partly_uploaded_export(project, ovda, s3, monkeypatch):
    put_file = s3.put_file

    def interrupt_before_classifier(source, target):
        if target.endswith("classifier.safetensors"):
            raise KeyboardInterrupt
        put_file(source, target)

    s3.call_s3("put_object", Bucket="results", Key="out/", Body=b"")
    with monkeypatch.context() as patch:
        patch.setattr(s3, "put_file", interrupt_before_classifier)
        assert ovda("export", "s3://results/out").code == 1
    arguments = ["export", "s3://results/out", "--run", project.first]
    assert ovda(*arguments).code == 0
    assert_rejected(ovda(*arguments), "it holds a complete export")
    assert package.load("s3://results/out").classes == CLASSES
