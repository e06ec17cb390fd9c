"""Signals, closed streams and an unwritable HOME, with the embedded server."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from processes import assert_signal_stops_all, list_descendants, start_ovda, wait_until


@pytest.fixture
def slow_training(photos, small_pest):
    return ["adapt", photos, *small_pest, "--set", "train.epochs=1000"]


def test_ctrl_c_stops_training_and_the_embedded_server_refuses_web_pages(slow_training, ovda):
    with open("stderr", "w") as stderr, start_ovda(*slow_training, stderr=stderr) as process:
        wait_until(lambda: list(Path(".ovda").glob("stages/train/*/*")) or process.poll() is not None)
        [address] = [
            connection.laddr
            for child in list_descendants(process)
            for connection in child.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        url = f"http://{address.ip}:{address.port}/api/flow_runs/filter"
        response = httpx.post(url, headers={"Origin": "https://example.com"}, timeout=60)
        assert assert_signal_stops_all(process, signal.SIGINT, to_group=True) == 1
    assert response.status_code == 403
    assert Path("stderr").read_text().endswith("Stopped. The same command continues from here.\n")
    assert "Traceback" not in Path("stderr").read_text()
    assert "interrupted in train" in ovda("status").out


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_during_startup_leaves_no_process(slow_training, ovda, signal_number):
    def is_server_started():
        return any("server" in " ".join(child.cmdline()) for child in list_descendants(process))

    with open("stderr", "w") as stderr, start_ovda(*slow_training, stderr=stderr) as process:
        wait_until(is_server_started)
        exit_code = assert_signal_stops_all(process, signal_number, to_group=False)
    if signal_number != signal.SIGKILL:
        assert exit_code == 1
        assert list(filter(None, Path("stderr").read_text().splitlines())) == [
            "photos: 18 images, 3 classes, pest.",
            "Loading the libraries and the models.",
            "ovda: Stopped. The same command continues from here.",
        ]
        assert "interrupted in models" in ovda("status").out


def test_a_run_finishes_with_closed_output_and_unwritable_home(photos, tiny_clip):
    Path("file").touch()
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_HOME"}
    environment |= {"HOME": str(Path("file/home").absolute()), "TMPDIR": str(Path.cwd())}
    arguments = ["adapt", photos, "--method", "zero-shot", "--model", tiny_clip, "--out"]
    read_end, write_end = os.pipe()
    os.close(read_end)
    with start_ovda(*arguments, "pipe.csv", stdout=write_end, stderr=write_end, env=environment) as process:
        os.close(write_end)
        assert process.wait(120) == 0
    assert len(Path("pipe.csv").read_text().splitlines()) == 1 + 18
    assert not list(Path().glob("ovda-prefect-*"))

    command = [sys.executable, "-m", "ovda.cli", *arguments, "closed.csv"]
    subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *command], check=True)
    assert Path("closed.csv").read_text() == Path("pipe.csv").read_text()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_on_standard_output_is_a_failure(tmp_path):
    with (
        open("/dev/full", "w") as full,
        start_ovda("status", "--json", stdout=full, stderr=subprocess.PIPE, cwd=tmp_path) as process,
    ):
        assert process.communicate()[1] == b"ovda: [Errno 28] No space left on device\n"
    assert process.returncode == 1
