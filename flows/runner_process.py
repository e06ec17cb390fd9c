"""The process that runs the deployments of `ovda serve`: `python -m ovda.flows.runner_process PORT`.

It reads the deployments as one JSON line from standard input. Its flow runs share its process group, and
its server stops after it, so a run that is interrupted can still report its state.
"""

import json
import logging
import os
import signal
import sys
import time
import warnings
from contextlib import ExitStack
from typing import Any

from ovda.errors import OvdaError
from ovda.flows.lifeline import watch_parent
from ovda.io.streams import discard_output, protect_standard_streams
from ovda.io.terminal import log_warning

SHUTDOWN_TIMEOUT_SECONDS = 3


def run_deployments(deployments: list[dict[str, Any]], port: int) -> None:
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from ovda.flows.schedules import create_deployments, serve_deployments
    from ovda.flows.server import Server

    with ExitStack() as stack:
        server = None if PREFECT_API_URL.value() else Server(port, has_ui=True)
        runner_deployments = create_deployments(deployments)  # imports torch while the server starts
        if server:
            stack.callback(server.stop)
            api_url = server.wait_until_ready()
            stack.enter_context(temporary_settings({PREFECT_API_URL: api_url}))
            log_warning(f"Prefect's UI is at {api_url.removesuffix('/api')}")
        serve_deployments(runner_deployments, owns_server=server is not None)


def stop_process_group() -> None:
    discard_output(1)  # Prefect logs a traceback for an interrupted run
    discard_output(2)
    if sys.platform == "win32":
        os.kill(0, signal.CTRL_BREAK_EVENT)
    else:
        os.killpg(0, signal.SIGTERM)
        time.sleep(SHUTDOWN_TIMEOUT_SECONDS)
        os.killpg(0, signal.SIGKILL)


def main() -> int:
    protect_standard_streams()
    logging.getLogger("ovda").propagate = False  # notices print as plain lines
    warnings.filterwarnings("ignore", "Failed to create the Prefect home")  # `Server` reports it
    if not (line := sys.stdin.readline()):
        return 0
    watch_parent(stop_process_group)
    try:
        run_deployments(json.loads(line), int(sys.argv[1]))
    except (OvdaError, OSError) as error:
        log_warning(f"ovda: {error}")
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())
