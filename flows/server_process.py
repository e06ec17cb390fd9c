"""The process of a Prefect server: `python -m ovda.flows.server_process PORT [--ui]`.

It writes one line to standard output: the URL of its API once it is ready, or why it cannot start.
"""

import asyncio
import os
import shutil
import socket
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import NoReturn

import uvicorn

from ovda.flows.lifeline import watch_parent
from ovda.io.origin_check import LOOPBACK_HOSTS, OriginCheckMiddleware, list_origins

SHUTDOWN_TIMEOUT_SECONDS = 3


class ServerProcess:
    def __init__(self, port: int, has_ui: bool) -> None:
        self.port, self.has_ui = port, has_ui
        self.server: uvicorn.Server | None = None
        self.temporary_home: str | None = None
        self.migration_lock = Lock()
        self.status_descriptor = os.dup(1)
        os.dup2(2, 1)  # nothing else may write to the parent's pipe

    def run(self) -> NoReturn:
        watch_parent(self._stop)
        try:
            listener = socket.create_server((LOOPBACK_HOSTS[0], self.port))
            self.port = listener.getsockname()[1]
            self._configure_environment()
            asyncio.run(self._serve(listener))
        except Exception as error:
            self._report_status(f"{type(error).__name__}: {error}")
            self._exit(1)
        self._exit(0)

    @property
    def api_url(self) -> str:
        return f"http://{LOOPBACK_HOSTS[0]}:{self.port}/api"

    def _configure_environment(self) -> None:
        """Prefect reads these on import."""
        if not os.environ.get("PREFECT_HOME"):
            os.environ["PREFECT_HOME"] = self.temporary_home = tempfile.mkdtemp(prefix="ovda-prefect-")
        os.environ |= {
            "PREFECT__SERVER_FINAL": "1",
            "PREFECT__SERVER_EPHEMERAL": "" if self.has_ui else "1",
            "PREFECT_SERVER_UI_API_URL": self.api_url,
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": ",".join(list_origins(self.port)),
        }
        os.environ.setdefault("PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT", "false")
        package = find_spec("prefect")
        if package and not os.access(Path(str(package.origin)).parent, os.W_OK):
            # By default Prefect copies the UI's files within its own package.
            os.environ.setdefault("PREFECT_UI_STATIC_DIRECTORY", f"{os.environ['PREFECT_HOME']}/ui")

    async def _serve(self, listener: socket.socket) -> None:
        from prefect.server.api.server import create_app
        from prefect.settings import get_current_settings

        app = create_app()
        config = uvicorn.Config(
            OriginCheckMiddleware(app, self.port),
            lifespan="off",  # entered below, so that its exception reaches `run`
            log_level="error",
            timeout_keep_alive=get_current_settings().server.api.keepalive_timeout,
            timeout_graceful_shutdown=1,
        )
        self.migration_lock.acquire()
        async with app.router.lifespan_context(app):
            self.server = uvicorn.Server(config)
            self.migration_lock.release()
            self._report_status(self.api_url)
            await self.server.serve([listener])

    def _report_status(self, status: str) -> None:
        with suppress(OSError):  # the parent may have exited
            os.write(self.status_descriptor, f"{status}\n".encode())

    def _stop(self) -> None:
        # Exiting during a migration could leave the database half upgraded.
        if self.migration_lock.acquire(timeout=60) and self.server:
            self.server.should_exit = True
            time.sleep(SHUTDOWN_TIMEOUT_SECONDS)
        self._exit(0)

    def _exit(self, code: int) -> NoReturn:
        if self.temporary_home:
            shutil.rmtree(self.temporary_home, ignore_errors=True)
        os._exit(code)


if __name__ == "__main__":
    ServerProcess(int(sys.argv[1]), "--ui" in sys.argv).run()
