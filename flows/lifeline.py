"""Child processes that cannot outlive their parent: each stops at EOF on its standard input."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Thread
from typing import IO


class ChildProcess(subprocess.Popen[bytes]):
    """Runs `module` in a new session, so that a signal to the parent's process group misses it."""

    stdin: IO[bytes]

    def __init__(
        self,
        module: str,
        *arguments: str,
        environment: Mapping[str, str],
        stdout: int | None = None,
        stderr: int | None = None,
    ) -> None:
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))  # to import the same `ovda`
        super().__init__(
            [sys.executable, "-P", "-m", module, *arguments],
            env={**os.environ, **environment, "PYTHONPATH": search_path},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        if hasattr(os, "register_at_fork"):  # a forked DataLoader worker would keep the pipe open
            os.register_at_fork(after_in_child=self.stdin.close)

    def stop(self, timeout: float) -> None:
        """Send EOF, and wait up to `timeout` seconds. The child enforces its own exit deadline."""
        self.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout)

    def kill_process_group(self) -> None:
        """Kill the child, and any subprocess that it left behind."""
        if sys.platform == "win32":
            self.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)


def watch_parent(on_eof: Callable[[], object]) -> None:
    """In the child: call `on_eof` in a thread once the parent has called `stop`, or has died."""
    descriptor = os.dup(0)
    with open(os.devnull) as null:  # subprocesses must not read the pipe
        os.dup2(null.fileno(), 0)

    def wait_for_eof() -> None:
        while os.read(descriptor, 1024):
            pass
        on_eof()

    Thread(target=wait_for_eof, daemon=True).start()
