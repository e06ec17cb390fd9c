"""Copies ovda's notices to the log of the Prefect run that is in progress."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from ovda.io.credentials import redact_credentials


@contextmanager
def forward_notices() -> Iterator[None]:
    """This adds a filter, because with a handler `logging` would no longer print the notices itself."""
    logger, handler, flow_context = logging.getLogger("ovda"), APILogHandler(), FlowRunContext.get()

    def forward_record(record: logging.LogRecord) -> bool:
        if FlowRunContext.get() is flow_context:  # not that of a concurrent flow
            message = redact_credentials(record.getMessage())
            handler.handle(logging.makeLogRecord(vars(record) | {"msg": message, "args": ()}))
        return True

    logger.addFilter(forward_record)
    try:
        yield
    finally:
        logger.removeFilter(forward_record)
