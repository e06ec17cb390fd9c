"""Helpers for the compatibility tests and for `fixtures/format-1/generate.py`.

They use only the public interface, so that they run against any release.
"""

import json
import tarfile
import threading
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import StringIO
from pathlib import Path

import pytest

from ovda.cli.main import main

ARCHIVE_PATH = Path(__file__).parent / "fixtures" / "format-1" / "workspace.tar.xz"
BUILD_DIRECTORY = "/tmp/ovda-fixture"
CLIP_MODEL = "hf-hub:ovda-fixture/clip"
TEACHER_MODEL = "hf-hub:ovda-fixture/teacher"
VISION_MODEL = "ovda-fixture/dinov2"
LLM_NAME = "mock-llm"
LLM_PORT = 18613  # The endpoint URL is part of the cache key of descriptions, so the port is fixed.


def run_command(*arguments):
    """Return (exit code, stdout, stderr). Unlike the `ovda` fixture, this works in fixtures of any scope."""
    with redirect_stdout(StringIO()) as stdout, redirect_stderr(StringIO()) as stderr:
        exit_code = main([str(argument) for argument in arguments])
    return exit_code, stdout.getvalue(), stderr.getvalue()


def run_json(*arguments):
    """Run a command that must succeed, and return its parsed `--json` output."""
    exit_code, stdout, stderr = run_command(*arguments, "--json")
    assert exit_code == 0, stderr
    return json.loads(stdout)


def format_settings(settings):
    """Convert {"section.key": value} to `--set` arguments."""
    return [f"--set={key}={value}" for key, value in settings.items()]


def extract_workspace(directory, relocate=True):
    """Extract the archive into `directory`, and return that path.

    Run records and current pointers contain absolute paths. With `relocate`, their `BUILD_DIRECTORY` prefix
    is replaced by `directory`, as after an upgrade in place. No other stored byte changes.
    """
    with tarfile.open(ARCHIVE_PATH) as archive:
        archive.extractall(directory, filter="data")
    if relocate:
        for path in [*directory.glob("store/runs/*.json"), *directory.glob("store/current/**/*.json")]:
            path.write_text(path.read_text().replace(BUILD_DIRECTORY, directory.as_posix()))
    return directory


@contextmanager
def use_workspace(directory):
    """Make `directory` the working directory, `store/` the default store and `hub/` an offline hub cache."""
    with chdir(directory), pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("OVDA_STORE", "store")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(directory / "hub"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        yield directory


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        message = {"role": "assistant", "content": f"An item with {request['seed'] % 997} grey stripes."}
        body = json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}).encode()
        self.send_response(self.server.status_code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """A mock OpenAI-compatible endpoint that records `requests` and responds with `status_code`."""

    allow_reuse_port = True  # Concurrent test runs on one machine all bind `LLM_PORT`.

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), ChatHandler)
        self.requests, self.status_code = [], 200
        self.settings = {
            "prompts.source": "llm",
            "prompts.llm": LLM_NAME,
            "prompts.endpoint": f"http://127.0.0.1:{self.server_port}/v1",
        }


@contextmanager
def serve_chat(port=0):
    with ChatServer(port) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
