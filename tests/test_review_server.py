"""The review's server and files, without a browser."""

import json
import re
import shutil
import subprocess
from io import BytesIO
from pathlib import Path

import fsspec
import httpx
import numpy as np
import polars as pl
import pytest
from browser_pages import REVIEW_DIRECTORY, read_answers, serve_review
from conftest import CLASSES
from moto.server import ThreadedMotoServer
from PIL import Image
from processes import start_ovda, wait_until
from release_fixture import extract_workspace, run_json, use_workspace

from ovda.datasets.class_names import ClassList, create_class_name
from ovda.errors import InputError
from ovda.review.class_edits import ClassEdit, edit_classes
from ovda.review.live_state import build_live_state
from ovda.review.search import order_by_similarity

CORRECTIONS = REVIEW_DIRECTORY / "corrections.csv"
ZERO_SHOT = ["--method", "zero-shot"]


def connect_api(url):
    """Return a client of the API, and the page's data."""
    page = httpx.get(url, trust_env=False, timeout=60).text
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    return httpx.Client(base_url=url + data["apiUrl"], trust_env=False, timeout=60), data


def post_answers(client, images, labels, **options):
    return client.post("answers", json={"kind": "corrections", "images": images, "labels": labels}, **options)


def finish_review(session):
    session.request_finish()
    wait_until(lambda: not session.status.is_finishing)
    assert session.status.finish_error is None
    return pl.read_csv(REVIEW_DIRECTORY / "labels.csv")


def test_foreign_and_invalid_requests_are_refused(photos, adapt):
    Image.new("RGB", (900, 300), "red").save(photos / "Bag" / "0-wide.jpg")
    adapt(photos, *ZERO_SHOT)
    with serve_review(has_worker=False) as (_, url):
        client, data = connect_api(url)
        assert url.startswith("http://127.0.0.1:")
        for headers in (
            {"Origin": "http://a.example"},
            {"Host": "a.example"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert post_answers(client, [0], ["Bag"], headers=headers).status_code == 403
            for address in (url, "images/0/thumbnail"):
                assert client.get(address, headers=headers).status_code == 403
        for images, labels in (([19], ["Bag"]), ([-1], ["Bag"]), ([0, 1], ["Bag"]), ([0, 1], ["Bag", "Hat"])):
            assert post_answers(client, images, labels).status_code == 400
        assert read_answers(CORRECTIONS) == {}

        wide_index = data["paths"].index("Bag/0-wide.jpg")
        assert Image.open(BytesIO(client.get(f"images/{wide_index}/thumbnail").content)).size == (320, 107)
        shutil.copy(photos / "Bag" / "0-wide.jpg", photos / data["paths"][-1])
        other_run_url = f"{url}/api/{'0' * 32}/images/0/large"
        for address in (
            "images/18/large",
            "images/19/large",
            "images/0/..%2F..",
            other_run_url,
            f"{url}/review",
        ):
            assert client.get(address).status_code == 404


def test_answer_survives_a_kill_and_a_second_server_is_refused(photos, adapt, ovda):
    adapt(photos, *ZERO_SHOT)
    with start_ovda("review", "--no-browser", "--json", stdout=subprocess.PIPE) as process:
        client, data = connect_api(json.loads(process.stdout.readline())["url"])
        output = ovda("review", "--no-browser")
        assert (output.code, "Another `ovda review`" in output.err) == (2, True)
        assert post_answers(client, [0, 1], ["Trouser", "none of these"]).is_success
        process.kill()
        process.wait()
    Path("ovda-review/photos").rename(REVIEW_DIRECTORY)
    with serve_review(has_worker=False) as (session, _):
        assert build_live_state(session)["answers"]["corrections"] == [(0, 2), (1, 3)]
    assert read_answers(CORRECTIONS) == dict(zip(data["paths"], ["Trouser", "none of these"], strict=False))


def test_withdrawn_hand_written_and_stale_rows_outlast_later_runs(photos, adapt):
    paths = sorted(path.relative_to(photos).as_posix() for path in photos.glob("*/*"))
    Path("earlier.csv").write_text(f"path,label\n{paths[0]},Trouser\n{paths[1]},Trouser\n")
    options = [photos, *ZERO_SHOT, "--corrections", "earlier.csv"]
    adapt(*options)
    with serve_review(has_worker=False) as (session, _):
        with CORRECTIONS.open("a") as stream:
            stream.write(f"{paths[2]},Hat,\n")
        session.set_answers("corrections", [0, 3], [None, "Sneaker"])
        session.set_answers("truth", [4, 5], ["Bag", "none of these"])
    expected = {paths[1]: "Trouser", paths[2]: "Hat", paths[3]: "Sneaker"}
    assert read_answers(CORRECTIONS) == expected

    for index in (3, 4):
        (photos / paths[index]).unlink()
    adapt(*options)
    with serve_review() as (session, _):
        assert session.directory.classes.names == [*CLASSES, "Hat"]
        labels = finish_review(session)
    assert read_answers(CORRECTIONS) == expected
    assert dict(labels.filter("known").select("path", "label").rows()) == {
        paths[1]: "Trouser",
        paths[2]: "Hat",
    }


def test_directory_of_other_files_or_of_another_data_set_is_refused(photos, adapt, ovda, copy_images):
    adapt(photos, *ZERO_SHOT)
    for arguments, message in (
        (["--out", photos], "not a review's directory"),
        (["--out", "memory://review"], "Give a local directory"),
        (["--port", 70000], "Give another --port"),
    ):
        output = ovda("review", "--no-browser", *arguments)
        assert (output.code, message in output.err) == (2, True)
    with serve_review(has_worker=False) as (session, _):
        session.set_answers("corrections", [0], ["Bag"])
    adapt(copy_images(Path("other/photos"), slice(6, 8)), *ZERO_SHOT)
    with pytest.raises(InputError, match="holds the review of"), serve_review(has_worker=False):
        pass


def test_source_on_s3(photos, adapt, monkeypatch):
    (server := ThreadedMotoServer("127.0.0.1", port=0, verbose=False)).start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "a", "secret": "b"})
        fsspec.filesystem("s3").mkdir("reviewed")
        fsspec.filesystem("s3").put(str(photos), "reviewed/photos", recursive=True)
        adapt("s3://reviewed/photos", *ZERO_SHOT)
        with serve_review() as (session, url):
            client, _ = connect_api(url)
            assert Image.open(BytesIO(client.get("images/0/large").content)).format == "JPEG"
            assert post_answers(client, [0], ["Trouser"]).is_success
            assert finish_review(session).filter("known")["label"].to_list() == ["Trouser"]
    finally:
        server.stop()


def test_run_of_the_release_refits_and_finishes(tmp_path):
    with use_workspace(extract_workspace(tmp_path)):
        run_id = json.loads(Path("expected.json").read_text())["runs"]["consensus-with-vision"]["run"]
        with serve_review(run_id=run_id) as (session, _):
            wait_until(lambda: not session.status.is_loading)
            assert (session.status.refit_error, session.status.can_refit) == (None, True)
            images, name = session.status.groups[0]
            session.set_answers("corrections", images, [name] * len(images))
            finish_review(session)
        pseudo_labels = pl.DataFrame(run_json("show", "pseudo-label")["rows"])
        assert set(pseudo_labels.filter("known")["path"]) >= set(session.images["path"][images])


@pytest.mark.parametrize(
    ("action", "name", "value", "message"),
    [
        ("add", "DOG", "", "already means the class 'dog'"),
        ("add", "None of these", "", "already means"),
        ("add", "", "", "has no words"),
        ("rename", "dog", "cat", "already means the class 'cat'"),
        ("reword", "dog", "cat", "same normalized name or prompt"),
        ("merge", "dog", "dog", "not another class"),
        ("merge", "fox", "dog", "no class 'fox'"),
    ],
)
def test_invalid_class_edit_is_refused(action, name, value, message):
    classes = ClassList(list(map(create_class_name, ["cat", "dog", "owl"])))
    with pytest.raises(InputError, match=message):
        edit_classes(classes, ClassEdit(action=action, name=name, value=value))


def test_merge_into_none_of_these_makes_a_background_class():
    classes = ClassList(list(map(create_class_name, ["cat", "dog", "owl"])))
    merged = edit_classes(classes, ClassEdit(action="merge", name="owl", value="none of these"))
    assert merged.names == ["cat", "dog", "none of these"]
    assert merged.find("owl") == merged.background == "none of these"


def test_similarity_order_keeps_clusters_together():
    generator = np.random.default_rng(0)
    clusters = generator.integers(5, size=300)
    features = (generator.normal(size=(5, 40))[clusters] + 0.01 * generator.normal(size=(300, 40))).astype(
        "f4"
    )
    order = order_by_similarity(features)
    assert sorted(order) == list(range(300))
    assert np.count_nonzero(np.diff(clusters[order])) == 4
    assert sorted(order_by_similarity(np.ones((20, 4), "f4"))) == list(range(20))
