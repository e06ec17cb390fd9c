"""The server that flows report to when none is configured. One is shared by the whole process."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from ovda.flows.server import Server

_server: Server | None = None
_lock = RLock()


def start_embedded_server() -> Server | None:
    """Start it, if it is needed, without waiting: the caller can load torch and models meanwhile."""
    global _server
    settings = get_current_settings()
    is_nested_run = FlowRunContext.get() or TaskRunContext.get()  # reports to its parent's server
    if settings.api.url or not settings.server.ephemeral.enabled or is_nested_run:
        return None
    with _lock:
        if _server is None or _server.process.poll() is not None:
            _server = Server()
            atexit.register(_server.stop)  # Prefect flushes its logs and events before `atexit` runs
        return _server


@contextmanager
def use_embedded_server() -> Iterator[None]:
    """Within this context, Prefect's clients use it instead of starting their own temporary server."""
    with _lock:
        server = start_embedded_server()
        api_url = server.wait_until_ready() if server else None
    if api_url:
        with temporary_settings({PREFECT_API_URL: api_url}):
            yield
    else:
        yield
