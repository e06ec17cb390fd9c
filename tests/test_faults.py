"""Object storage outages, a full disk, and concurrent runs."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import fsspec
import polars as pl
import pytest
from conftest import QUICK_UPL, needs_namespaces
from forked_command import ForkedCommand
from moto.server import ThreadedMotoServer

import ovda as package
from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.tasks.stage_task import get_stage_task

SECRET = "dummy-secret-key"


class S3:
    """moto keeps its objects while this process lives, so its server can be restarted."""

    port = 0

    def start(self):
        self.server = ThreadedMotoServer("127.0.0.1", port=self.port, verbose=False)
        self.server.start()
        self.port = self.server.get_host_and_port()[1]


@pytest.fixture
def server():
    (server := S3()).start()
    yield server
    server.server.stop()


@pytest.fixture
def s3(server, monkeypatch):
    from s3fs import S3FileSystem

    options = {"endpoint_url": f"http://127.0.0.1:{server.port}", "key": "dummy", "secret": SECRET}
    # The client's own retries would hide ours.
    monkeypatch.setitem(
        fsspec.config.conf, "s3", options | {"config_kwargs": {"retries": {"max_attempts": 0}}}
    )
    monkeypatch.setattr(S3FileSystem, "retries", 1)
    return fsspec.filesystem("s3")


def test_images_store_and_output_on_s3(photos, adapt, s3, sample):
    s3.mkdir("bucket")
    s3.put(str(photos), "bucket/photos", recursive=True)
    options = ["s3://bucket/photos", "--store", "s3://bucket/store", "--out", "s3://bucket/labels.csv"]
    options += ["--method", "zero-shot"]
    first = adapt(*options)
    assert first["metrics"] == adapt(photos, "--method", "zero-shot")["metrics"]
    assert s3.cat("bucket/labels.csv").count(b"\n") == 19
    assert package.load(first["classifier"]).predict(max(sample.glob("Bag/*")))[0].label == "Bag"
    assert adapt(*options).ran == []

    s3.put(str(max(sample.glob("Bag/*"))), "bucket/photos/Bag/new.png")
    assert adapt(*options).get_stage("encode-images")["encoded"] == 1


def test_an_outage_is_retried_or_fails_the_run(
    photos, adapt, ovda, s3, server, small_pest, monkeypatch, caplog, prefect_server
):
    s3.mkdir("outage")
    s3.put(str(photos), "outage/photos", recursive=True)
    options, read, once = ["s3://outage/photos", *small_pest[2:4]], Source.read_verified, threading.Lock()

    def stop_the_server(*arguments):
        if once.acquire(blocking=False):
            server.server.stop()
        return read(*arguments)

    monkeypatch.setattr(Source, "read_verified", stop_the_server)
    output = ovda("adapt", *QUICK_UPL, *options)
    assert (output.code, caplog.text.count("will be tried again")) == (1, 1)
    assert "failed in encode-images" in ovda("status").out
    assert "The storage at s3://outage/photos failed" in ovda("status").out
    assert "does not exist" not in ovda("adapt", *options).err

    server.start()
    once.release()
    encode_images = get_stage_task("encode-images")
    monkeypatch.setattr(
        encode_images, "retry_condition_fn", restart_server_before(server, encode_images.retry_condition_fn)
    )
    result = adapt(*options, "--store", "s3://outage/store")
    assert (result["skipped"], result["labelled"], caplog.text.count("will be tried again")) == (0, 18, 2)
    assert SECRET.encode() not in b"".join(s3.cat(s3.find("outage/store")).values())
    assert SECRET not in caplog.text


def restart_server_before(server, condition):
    def restart_and_check(*arguments, **keywords):
        server.start()
        return condition(*arguments, **keywords)

    return restart_and_check


def test_wrong_input_is_not_retried(photos, prefect_server, caplog):
    with pytest.raises(InputError, match="signature"):
        package.flows.adapt("https://127.0.0.1/photos?X-Amz-Signature=abc")
    assert "tried again" not in caplog.text
    assert not Path(".ovda").exists()


def test_four_runs_share_a_store(photos, adapt, tiny_clip, request):
    arguments, seeds = [photos, "--model", tiny_clip, "--set", "encode.part_size=4"], (0, 0, 0, 1)
    runs = [ForkedCommand("adapt", *QUICK_UPL, *arguments, "--seed", seed, "--json") for seed in seeds]
    for run in runs:
        request.addfinalizer(run.__exit__)
    expected = {
        seed: adapt(*arguments, "--seed", seed, "--store", "own").read_table("predict") for seed in set(seeds)
    }
    for seed, run in zip(seeds, runs, strict=True):
        table = pl.read_parquet(json.loads(run.wait()[1])["predictions"])
        assert table["label"].equals(expected[seed]["label"])
    assert adapt(*arguments).ran == []


@needs_namespaces
def test_a_full_disk(photos, tiny_clip):
    script = """if True:
        import subprocess, sys
        from ovda.cli.main import main
        from ovda.flows import launcher
        from ovda.runs.executor import Executor, execute_plan

        launcher.run_flow = lambda run: execute_plan(run, Executor())
        for options in ("size=100k", "remount,size=20m"):
            subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", "disk"], check=True)
            print("exit", main(sys.argv[1:]), file=sys.stderr)
    """
    Path("disk").mkdir()
    arguments = ["adapt", photos, *QUICK_UPL, "--model", tiny_clip, "--store", "disk", "--json"]
    process = subprocess.run(
        ["unshare", "-rm", sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert "is full. Free some space" in process.stderr
    assert ("exit 1" in process.stderr, "Traceback" in process.stderr) == (True, False)
    result = json.loads(process.stdout)
    assert (result["labelled"], result["stages"][0]["state"]) == (18, "cached")
