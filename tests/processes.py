"""Helpers for tests that run `ovda` in a subprocess, with no Prefect server configured."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout=240, interval=0.05):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(interval)
    return value


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def start_ovda(*arguments, **options):
    """Yield the process, which leads a process group as a shell's job does."""
    command = [sys.executable, "-m", "ovda.cli", *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_processes([process, *list_descendants(process)])


def list_descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def kill_processes(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def assert_signal_stops_all(process, signal_number, to_group):
    """Send the signal, check that all descendants of `process` exit too, and return its exit code."""
    descendants = list_descendants(process)
    assert descendants
    (os.killpg if to_group else os.kill)(process.pid, signal_number)
    try:
        wait_until(lambda: process.poll() is not None and not any(map(is_running, descendants)), timeout=30)
    finally:
        kill_processes(descendants)
    return process.wait()
