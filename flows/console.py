"""Keeps Prefect's log off the console. Its server still gets the log."""

import logging
import os

from ovda.io.terminal import is_output_silenced


def disable_console_log() -> None:
    """For commands, whose progress bars the log would obscure. Call this before Prefect is imported."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def filter_console_log() -> None:
    """Drop the log while output is silenced. Call this after a flow's import has created the handler."""
    if handler := logging.getHandlerByName("console"):
        handler.addFilter(_is_printable)


def _is_printable(record: logging.LogRecord) -> bool:
    return not is_output_silenced()
