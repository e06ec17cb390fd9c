"""Turns Ctrl-C, SIGTERM and SIGHUP into one KeyboardInterrupt, and bounds the time until exit."""

import os
import signal
import socket
import time
from contextlib import suppress
from threading import Event, Lock, Thread, get_ident

from ovda.io.streams import discard_output

STOP_MESSAGE = "\novda: Stopped. The same command continues from here.\n"
STOP_TIMEOUT_SECONDS = 4
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class StopHandler:
    """The constructor installs the signal handlers for the lifetime of the process."""

    def __init__(self) -> None:
        self.stop_requested = Event()
        self.can_interrupt = True
        self._report_lock = Lock()
        self._stderr = os.dup(2)
        # The wakeup descriptor gets a signal even if the main thread is in native code, or if Prefect
        # has replaced the handler.
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
        for signal_number in STOP_SIGNALS:
            if signal.getsignal(signal_number) != signal.SIG_IGN:  # as under nohup
                signal.signal(signal_number, self._raise_interrupt)
        # polars sets SA_RESTART for SIGINT, so it takes a second signal to end a blocking system call.
        self._main_thread_id = get_ident()
        if hasattr(signal, "pthread_kill"):
            signal.signal(signal.SIGURG, lambda *_: None)
        Thread(target=self._enforce_timeout, daemon=True).start()

    def report_stop(self) -> None:
        if self._report_lock.acquire(blocking=False):
            with suppress(OSError):
                os.write(self._stderr, STOP_MESSAGE.encode())

    def _raise_interrupt(self, *_: object) -> None:
        if self.can_interrupt:
            self.can_interrupt = False  # a repeated signal must not abort the cleanup
            self._start_shutdown()
            raise KeyboardInterrupt

    def _start_shutdown(self) -> None:
        self.stop_requested.set()
        discard_output(2)  # libraries print tracebacks for the interrupted work

    def _enforce_timeout(self) -> None:
        while self._reader.recv(1)[0] not in STOP_SIGNALS:
            pass
        self._start_shutdown()
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            if self.can_interrupt and hasattr(signal, "pthread_kill"):
                signal.pthread_kill(self._main_thread_id, signal.SIGURG)
        self.report_stop()
        os._exit(1)
