"""Tasks that retry after a transient error, and fail immediately on any other."""

import errno
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from ovda.errors import InputError, TransientError
from ovda.io.credentials import redact_errors
from ovda.io.terminal import log_warning

RETRY_DELAYS_VARIABLE = "OVDA_RETRY_SECONDS"
PERMANENT_ERRNOS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EACCES,
    errno.EPERM,
    errno.ENOTDIR,
    errno.EISDIR,
)


def create_retrying_task[**P, R](function: Callable[P, R], name: str, **options: Any) -> Task[P, R]:
    @wraps(function)
    def run_redacted(*args: P.args, **kwargs: P.kwargs) -> R:
        with redact_errors():  # Prefect stores the message and logs the traceback
            return function(*args, **kwargs)

    # The store is the only cache: Prefect's own would return files that have since been deleted.
    return Task(
        run_redacted,
        name=name,
        retries=len(delays := _read_retry_delays()),
        retry_delay_seconds=delays or None,
        retry_condition_fn=_should_retry,
        cache_policy=NO_CACHE,
        persist_result=False,
        **options,
    )


def _read_retry_delays() -> list[float]:
    raw_delays = os.environ.get(RETRY_DELAYS_VARIABLE, "2,10,30")
    try:
        return [abs(float(delay)) for delay in raw_delays.split(",") if delay.strip()]
    except ValueError as error:
        raise InputError(
            f"{RETRY_DELAYS_VARIABLE} cannot be {raw_delays!r}. "
            "Give the seconds before each retry, as 2,10,30."
        ) from error


def is_transient_error(error: object) -> bool:
    if isinstance(error, TransientError):  # permanent if it wraps a local failure, such as a read-only cache
        cause = error.__cause__
        return not (isinstance(cause, OSError) and cause.filename and cause.errno in PERMANENT_ERRNOS)
    return isinstance(error, OSError) and error.errno not in PERMANENT_ERRNOS


def _should_retry(task: Any, run: Any, state: State[Any]) -> bool:
    is_transient = is_transient_error(state.data)
    if is_transient and run.run_count <= task.retries:
        log_warning(f"{run.name} will be tried again: {state.data}")
    return is_transient
