"""Wraps a remote file system, and translates its client library's errors to `TransientError`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

from fsspec import AbstractFileSystem

from ovda.errors import TransientError, get_first_line

NOT_FOUND_ERRORS = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def is_http_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


class RemoteFileSystem:
    def __init__(self, fs: AbstractFileSystem, location: str) -> None:
        self._fs, self._location = fs, location

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._fs, name)
        return wraps(attribute)(self.translate_errors()(attribute)) if callable(attribute) else attribute

    def isfile(self, path: str) -> bool:
        return self._check_reachable(path).isfile(path)

    def isdir(self, path: str) -> bool:
        return self._check_reachable(path).isdir(path)

    def exists(self, path: str) -> bool:
        return self._check_reachable(path).exists(path)

    def _check_reachable(self, path: str) -> AbstractFileSystem:
        """Return the file system once `info` has run: fsspec's predicates return False on any error."""
        with suppress(*NOT_FOUND_ERRORS):
            self.info(path)
        return self._fs

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except NOT_FOUND_ERRORS as error:
            # fsspec's HTTP client raises FileNotFoundError from any failure, even a refused connection.
            cause = error.__cause__
            is_missing = isinstance(cause, NOT_FOUND_ERRORS) or getattr(cause, "status", None) in (404, 410)
            if cause and not is_missing and is_http_url(self._location):
                raise self._build_transient_error(cause) from error
            raise
        except Exception as error:
            raise self._build_transient_error(error) from error

    def _build_transient_error(self, error: BaseException) -> TransientError:
        reason = get_first_line(error).rstrip(".") or type(error).__name__
        return TransientError(f"The storage at {self._location} failed: {reason}.")
