"""Helpers that the benchmarks share."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ovda.flows.server import local_server
from ovda.sample import unpack_sample

PORT = 4299


class TimedProcess(NamedTuple):
    output: dict[str, Any]
    seconds: float
    peak_gigabytes: float
    """Peak resident memory. On Linux it is at least this process's at the time of the fork."""


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "directory", nargs="?", type=Path, help="class directories of images (default: the demo's)"
    )
    parser.add_argument("--model", default="ViT-B-32", help="one of OpenAI's models, or SigLIP2 B/16")
    return parser


def resolve_image_directory(directory: Path | None, temp_dir: str) -> Path:
    return directory or unpack_sample(Path(temp_dir))


def time_module(module: str, *args: object) -> TimedProcess:
    """Run `module` in a new process, and return its JSON output, wall time and peak memory."""
    command, start = [sys.executable, "-m", module, *map(str, args)], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return TimedProcess(json.loads(stdout), time.monotonic() - start, usage.ru_maxrss * 1024 / 1e9)


def extrapolate_seconds(baseline: TimedProcess, image_count: int) -> float:
    """Return the time that a `baseline` which was stopped early would have taken for `image_count`."""
    measurement = baseline.output
    return (
        baseline.seconds
        + (image_count - measurement["images"]) / measurement["rate"]
        - measurement["shutdown_seconds"]
    )


@contextmanager
def run_prefect_server(temp_dir: str) -> Iterator[None]:
    """Run a server for the processes started in this context. Later ones reuse its database."""
    os.environ["PREFECT_HOME"] = f"{temp_dir}/prefect"
    with local_server(PORT) as os.environ["PREFECT_API_URL"]:
        yield
    del os.environ["PREFECT_API_URL"]


def sum_stage_seconds(result: dict[str, Any], *stages: str) -> float:
    return sum(step["seconds"] for step in result["stages"] if step["stage"] in stages)


def describe_hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    cpu = torch.cpu.get_capabilities()
    features = [name for name in ("avx2", "avx512_vnni", "avx512_bf16", "amx_int8") if cpu.get(name)]
    return f"{cpu.get('cpu_name')}, {torch.get_num_threads()} threads, {' '.join(features)}"
