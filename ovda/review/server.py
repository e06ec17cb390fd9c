"""Serves a review on loopback, from a thread, so that the main thread can run the pipeline."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn

from ovda.errors import InputError
from ovda.io.origin_check import OriginCheckMiddleware, list_origins
from ovda.review.routes import create_app
from ovda.review.session import ReviewSession


@contextmanager
def start_server(session: ReviewSession, port: int = 0) -> Iterator[str]:
    """Yield the server's URL, at which it accepts connections. A `port` of 0 takes any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot use port {port}: {error}. Give another --port.") from error
    with listener:
        # asyncio sets this only on sockets that name their protocol. Without it each response takes 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        app = OriginCheckMiddleware(create_app(session), port)
        server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        )
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield list_origins(port)[0]
        finally:
            server.should_exit = True
            session.close()  # ends the pages' long polls
            thread.join()
