"""Starts a Prefect server on loopback that stops when this process does."""

import os
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

from prefect.settings import get_current_settings

from ovda.errors import InputError, OvdaError
from ovda.flows.lifeline import ChildProcess
from ovda.io.terminal import log_warning

STOP_TIMEOUT_SECONDS = 5


class Server:
    """Starts in the background. `port` 0 takes a free one. The UI comes with the scheduler."""

    def __init__(self, port: int = 0, has_ui: bool = False) -> None:
        settings = get_current_settings()
        self._timeout = settings.server.ephemeral.startup_timeout_seconds
        self._is_in_use = False
        is_home_writable = _prepare_home(settings.home)
        if not is_home_writable:
            log_warning(
                f"Cannot write to {settings.home}, so Prefect's history is not kept. Set PREFECT_HOME."
            )
        environment = settings.to_environment_variables(exclude_unset=True)
        environment["PREFECT_HOME"] = str(settings.home) if is_home_writable else ""
        self.process = ChildProcess(
            "ovda.flows.server_process",
            str(port),
            *(["--ui"] if has_ui else []),
            environment=environment,
            stdout=subprocess.PIPE,
            stderr=None if has_ui else subprocess.DEVNULL,
        )
        self._status: Future[str] = Future()
        Thread(target=self._read_status, daemon=True).start()

    def wait_until_ready(self) -> str:
        """Return the URL of the API."""
        try:
            status = self._status.result(self._timeout)
        except TimeoutError:
            status = f"it was not ready within {self._timeout} s"
        if not status.startswith("http://"):
            self.stop()
            raise OvdaError(f"Prefect's server did not start: {status}. `prefect server start` shows more.")
        self._is_in_use = True
        return status

    def stop(self) -> None:
        """Wait only for a server that was in use, which may have events to write."""
        self.process.stop(STOP_TIMEOUT_SECONDS if self._is_in_use else 0.5)

    def _read_status(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            self._status.set_result(pipe.readline().decode().strip() or "its process exited")


@contextmanager
def local_server(port: int) -> Iterator[str]:
    """Run a server with its UI, and yield the URL of its API."""
    check_port(port)
    server = Server(port, has_ui=True)
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()


def check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot use port {port}: {error}. Give another --port, or set PREFECT_API_URL."
        ) from error


def _prepare_home(home: Path) -> bool:
    """Create `home`, and return whether the server can write its database there."""
    with suppress(OSError):
        home.mkdir(mode=0o700, exist_ok=True)
    paths = [home, *home.glob("prefect.db*")]
    return os.path.isdir(home) and all(os.access(path, os.W_OK) for path in paths)
