"""Standard streams that discard output after their reader disconnects, so the command continues."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A closed pipe or socket, a terminal that hung up, a closed descriptor, and a closed pipe on Windows.
DISCONNECTED_ERRNOS = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF, errno.EINVAL)


class DiscardingStream(io.TextIOWrapper):
    def write(self, text: str) -> int:
        with self._discard_if_disconnected():
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with self._discard_if_disconnected():
            super().flush()

    @contextmanager
    def _discard_if_disconnected(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Results that cannot be written to a file are a failure. Lost progress messages are not.
            is_fatal = self.fileno() == 1 and (self.seekable() or error.errno not in DISCONNECTED_ERRNOS)
            discard_output(self.fileno())
            if is_fatal:
                raise


def discard_output(descriptor: int) -> None:
    """Point `descriptor`, which may be closed, at the null device."""
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    if null_descriptor == descriptor:
        os.set_inheritable(null_descriptor, True)
    else:
        os.dup2(null_descriptor, descriptor)
        os.close(null_descriptor)


def protect_standard_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr`. Call it before any file is opened."""
    if sys.stdin is None:
        discard_output(0)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        stream = getattr(sys, name)
        if stream is None:  # closed, as by `>&-`: the next file to be opened would get its descriptor
            discard_output(descriptor)
            stream = open(descriptor, "w", closefd=False)  # noqa: SIM115
            setattr(sys, f"__{name}__", stream)
        replacement = DiscardingStream(
            stream.buffer,
            encoding=stream.encoding,
            errors="backslashreplace",  # a finished run must not fail on a name it cannot print
            line_buffering=stream.line_buffering,
            write_through=stream.write_through,
        )
        setattr(sys, name, replacement)
