"""Records a run as interrupted when its process gets SIGTERM, whatever the main thread is doing."""

import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from threading import Thread

from ovda.errors import OvdaError
from ovda.runs.records import Run
from ovda.store.store import Store


@contextmanager
def record_termination(store: Store, record: Run) -> Iterator[None]:
    """Save `record` from another thread on SIGTERM. This takes the main thread's wakeup descriptor.

    Prefect's handler raises an exception, which native code can delay until SIGKILL, a finalizer can
    discard, and a second SIGTERM can replace. The handler must stay, or Prefect could not cancel the run.
    """
    reader, writer = socket.socketpair()

    def save_on_sigterm() -> None:
        while signal_numbers := reader.recv(1024):
            if signal.SIGTERM in signal_numbers and record.state == "running":
                record.state = "interrupted"
                with suppress(OSError, OvdaError):
                    record.save(store)

    writer.setblocking(False)
    _reset_wakeup_after_fork()
    previous_descriptor = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    (thread := Thread(target=save_on_sigterm, daemon=True)).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous_descriptor)
        with reader, writer:
            writer.shutdown(socket.SHUT_WR)
            thread.join()


@cache
def _reset_wakeup_after_fork() -> None:
    """Otherwise a signal to a forked worker would count as one to this process."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
