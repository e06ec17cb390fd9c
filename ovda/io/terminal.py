"""Progress bars and notices. Both go to standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

from tqdm import tqdm

_is_silenced = ContextVar("is_silenced", default=False)


@contextmanager
def silence_output() -> Iterator[None]:
    """Hide progress bars, and notices unless the application has its own logging handler."""
    logger, handler = logging.getLogger("ovda"), logging.NullHandler()
    logger.addHandler(handler)  # without any handler, `logging` prints to standard error
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)
        logger.removeHandler(handler)


def is_output_silenced() -> bool:
    return _is_silenced.get()


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters escaped, to prevent terminal escape injection."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)


def log_warning(text: str) -> None:
    logging.getLogger("ovda").warning(escape_control_characters(text))


def create_progress_bar(description: str, total: int, unit: str, initial_count: int = 0) -> tqdm[NoReturn]:
    """Return a bar with rate and ETA. If stderr is not a terminal, it updates every 30 s."""
    return tqdm(
        desc=description,
        total=total,
        initial=initial_count,
        unit=f" {unit}",
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        smoothing=0.05,
        dynamic_ncols=True,
        disable=is_output_silenced(),
    )
