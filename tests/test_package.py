"""What the quick commands import, and the installed wheel."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import QUICK_UPL

ROOT = Path(__file__).parent.parent
LAYERS = ["ovda", "tasks", "flows", "cli"]
SLOW_IMPORTS = {"torch", "open_clip", "prefect"}


def list_layer_files(layer, pattern="*.py"):
    """Without following the links to the other layers."""
    return [file for directory, _, _ in os.walk(ROOT / layer) for file in Path(directory).glob(pattern)]


def test_quick_commands_load_neither_torch_nor_prefect(photos, adapt, tiny_clip):
    def list_imports(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "ovda.cli", *map(str, arguments)]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    adapt(photos)
    assert not list_imports("--help") & (SLOW_IMPORTS | {"polars", "pydantic"})
    for arguments in (
        ["adapt", photos, *QUICK_UPL, "--model", tiny_clip],
        ["status", photos],
        ["status"],
        ["show", "pseudo-label"],
    ):
        assert list_imports(*arguments) & (SLOW_IMPORTS | {"polars"}) == {"polars"}


@pytest.mark.slow
def test_the_wheel_is_whole_and_runs_the_demo_on_the_embedded_server(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__", "ovda-demo")
    checkout = shutil.copytree(ROOT, tmp_path / "checkout", symlinks=True, ignore=ignored)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, checkout],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "installed")
    sources = [
        file
        for layer in [*LAYERS, "data_manifests"]
        for file in list_layer_files(layer, "*")
        if file.is_file()
    ]
    names = {file.relative_to(ROOT).as_posix() for file in sources if file.suffix != ".pyc"}
    assert packed == {"ovda/" + name.removeprefix("ovda/") for name in names}

    environment = os.environ | {
        "PYTHONPATH": str(tmp_path / "installed"),
        "PREFECT_HOME": str(tmp_path / "home"),
    }
    command = [sys.executable, "-m", "ovda.cli", "demo", "--sample", "100", "--json"]
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["labelled"] == 100
    # On 100 images, a CPU's rounding moves the gain by several points, so only the level is checked.
    assert result["metrics"]["zero_shot_accuracy"] > 0.7
    assert result["metrics"]["accuracy"] > 0.7
    assert (tmp_path / "ovda-demo/labels.csv").exists()
    assert (tmp_path / "home/prefect.db").exists()


def test_the_quick_exit_waits_for_exit_handlers_and_output():
    script = (
        "import atexit; from ovda.cli import main;"
        "main.main = lambda: atexit.register(print, 'stopped', end='') and 0; main.run_process()"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "stopped")
