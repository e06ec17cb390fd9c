"""The `current` pointer, labels for new images, and garbage collection."""

import json
import re
import shutil
from pathlib import Path

import pytest
from conftest import CLASSES
from prefect import get_client
from prefect.client.schemas.filters import ArtifactCollectionFilter, ArtifactFilter, LogFilter
from processes import wait_until

import ovda as package
from ovda.errors import InputError
from ovda.pipeline.request import open_store
from ovda.runs import garbage_collection
from ovda.runs.promotion import promote_run
from ovda.runs.records import read_run

POINTER = Path(".ovda/current/shop/zero-shot.json")


@pytest.fixture
def run_shop(photos, ovda, tiny_clip):
    """A function that writes shop.yaml and runs it, returning the summary or else the failed output."""

    def run_manifest(*arguments, **fields):
        defaults = {"data": "photos", "classes": CLASSES, "method": "zero-shot", "model": tiny_clip}
        Path("shop.yaml").write_text(json.dumps(defaults | fields))
        output = ovda("adapt", "shop.yaml", *arguments, "--json")
        return json.loads(output.out) if output.code == 0 else output

    return run_manifest


def get_current_run_id():
    return json.loads(POINTER.read_text())["run"]


def test_only_complete_unmodified_later_run_moves_pointer(run_shop, ovda):
    first_run = run_shop()
    assert Path(first_run["current"]) == POINTER.absolute()
    for arguments in (
        ["--sample", 4],
        ["--until", "predict"],
        ["--classes", "a,b"],
        ["--set=prompts.fusion=vote"],
    ):
        assert (run_shop(*arguments)["current"], get_current_run_id()) == (None, first_run["run"])
    second_run, store = run_shop("--set", "encode.workers=1", classes=["hat", "sock"]), open_store(None)
    assert not promote_run(store, read_run(store, first_run["run"]))
    assert (get_current_run_id(), package.load(POINTER).classes) == (second_run["run"], ["hat", "sock"])
    assert {stage.get("encoded", 0) for stage in second_run["stages"]} == {0}

    assert ovda("promote", first_run["run"]).code == 0
    assert not promote_run(store, read_run(store, second_run["run"]))
    Path(".ovda").rename("moved")
    assert package.load("moved/current/shop/zero-shot.json").classes == CLASSES


def test_run_exceeding_max_changed_is_held(run_shop, ovda):
    first_run = run_shop(max_changed=0.5)
    output = run_shop("--out", "labels.csv", max_changed=0.5, classes=["hat", "sock"])
    assert (output.code, "changed 18 of the 18" in output.err) == (1, True)
    assert (get_current_run_id(), Path("labels.csv").exists()) == (first_run["run"], False)
    held_run = json.loads(ovda("status", "--json").out)["runs"][0]
    assert (held_run["state"], ovda("promote", held_run["run"]).code, get_current_run_id()) == (
        "held",
        0,
        held_run["run"],
    )
    assert run_shop(max_changed=0.5, classes=["hat", "sock"])["run"] == get_current_run_id()


def test_held_flow_run_has_named_state_summary_and_logs(run_shop, ovda, request):
    first_run = run_shop(max_changed=0.5)
    classes = ["![hat](x.png) | <b>", "sock"]
    assert "changed 18 of the 18" in run_shop(max_changed=0.5, classes=classes).err
    request.getfixturevalue("prefect_server")  # after `ovda`, so that the commands above skip Prefect
    state = package.flows.adapt("shop.yaml", return_state=True)
    held_run = json.loads(ovda("status", "--json").out)["runs"][0]
    assert (state.name, held_run["state"]) == ("Held", "held")

    flow_run_ids = {"any_": [state.state_details.flow_run_id]}
    with get_client(sync_client=True) as client:
        artifacts = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id=flow_run_ids))

        def has_logs():
            text = " ".join(log.message for log in client.read_logs(LogFilter(flow_run_id=flow_run_ids)))
            return all(
                part in text for part in (held_run["run"], "2 classes, from", "Labelled 18 images (cached)")
            )

        wait_until(has_logs, timeout=60, interval=0.5)
    [overview] = [artifact.data for artifact in artifacts if artifact.type == "markdown"]
    assert f"Run `{held_run['run']}`" in overview
    assert f"Since run `{first_run['run']}`, 18 of 18 images have another label" in overview
    assert "classes added: '![hat](x.png)" in overview
    assert not re.search(r"!\[|<b>", re.sub("`[^`|\n]*`", "", overview)), "markup outside a code span"


def test_new_images_are_labelled_once_by_current_classifier(run_shop, ovda, photos, copy_images, request):
    request.getfixturevalue("prefect_server")  # after `ovda`, so that only `predict` uses Prefect
    run_shop("--until", "index")
    with pytest.raises(InputError, match="no current"):
        package.flows.predict("shop.yaml")
    run_shop()
    copy_images(photos, slice(6, 8))
    (photos / "broken.jpg").write_text("<html>")
    result = package.flows.predict("shop.yaml", out="new.csv")
    assert (result["labelled"], result["encoded"], result["skipped"]) == (6, 6, 1)
    path, label, *_ = Path("new.csv").read_text().splitlines()[1].split(",")
    assert package.load(POINTER).predict(photos / path)[0].label == label
    copy_images(photos, slice(8, 9))
    result = package.flows.predict("shop.yaml")
    assert (result["labelled"], result["encoded"]) == (9, 3)

    records = json.loads(ovda("status", "--json").out)["predict_runs"]
    assert [(record["state"], record["labelled"]) for record in records] == [
        ("complete", 9),
        ("complete", 6),
        ("failed", None),
    ]
    assert f"{records[0]['run']}  shop" in ovda("status").out
    with get_client(sync_client=True) as client:
        [artifact] = client.read_latest_artifacts(
            artifact_filter=ArtifactCollectionFilter(key={"any_": ["shop-predict-summary"]})
        )
        assert client.read_flow_run(artifact.flow_run_id).name == "shop predict"
    assert f"classifier of run `{result['run']}`.\n\nLabelled 9 images" in artifact.data


def test_gc_keeps_promoted_recent_and_user_files(run_shop, adapt, ovda, copy_images, monkeypatch):
    def list_files():
        return {file.absolute() for file in Path(".ovda").rglob("*") if file.is_file()}

    def run_gc(*arguments):
        return json.loads(ovda("gc", *arguments, "--json").out)["removed_files"]

    monkeypatch.setattr(garbage_collection, "GRACE_SECONDS", 0)
    promoted_run, other_arguments = run_shop(), [copy_images(Path("other"), slice(6, 9))]
    adapt(*other_arguments, "--seed", 1)
    adapt(*other_arguments)
    user_files = {
        Path(".ovda/notes.txt"),
        Path(".ovda/runs/mine.json"),
        Path(promoted_run["classifier"]).with_name("a.csv"),
    }
    for file in user_files:
        file.write_text("{}")
    initial_files = list_files()
    assert run_gc("--keep", 0) == 0
    expected_count = run_gc("--days", 0, "--keep", 1, "--dry-run")
    assert list_files() == initial_files
    assert run_gc("--days", 0, "--keep", 1) == expected_count == len(initial_files - list_files()) > 0
    assert adapt(*other_arguments).ran == []
    assert adapt(*other_arguments, "--seed", 1).ran[0] == "train"

    run_gc("--days", 0, "--keep", 0)
    assert all(file.exists() for file in user_files)
    assert {stage["state"] for stage in run_shop()["stages"]} == {"cached"}
    assert adapt(*other_arguments).get_stage("encode-images")["encoded"] == 9
    shutil.rmtree(".ovda")
    for arguments, message in (
        ([], "There is no store"),
        (["--keep", -1], "--keep cannot be -1"),
        (["--days", "nan"], "--days cannot be nan"),
    ):
        output = ovda("gc", *arguments)
        assert (output.code, message in output.err) == (2, True), output.err
