"""Exceptions whose message is shown to the user, and helpers that format such messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class OvdaError(Exception):
    """An error that is reported by its message, without a traceback."""


class InputError(OvdaError):
    """Invalid input, which is never retried. The message gives the cause and the remedy."""


class TransientError(OvdaError):
    """A storage, download or endpoint failure that may succeed on retry."""


class LabelCollapseError(OvdaError):
    """The pseudo-labels have collapsed onto a few classes."""


class PromotionBlockedError(OvdaError):
    """The run completed, but changed too many labels to be promoted automatically."""


def format_suggestion(raw_value: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `choices`, or else lists them."""
    by_casefold = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(raw_value.casefold(), by_casefold, n=1):
        return f"Did you mean {by_casefold[matches[0]]!r}?"
    return f"Choose from: {format_truncated_list(by_casefold.values(), 12)}."


def format_truncated_list(items: Iterable[str], max_count: int = 5) -> str:
    """Return the first `max_count` items, comma-separated, and the count of the rest."""
    all_items = list(items)
    return ", ".join(all_items[:max_count]) + (
        f" and {len(all_items) - max_count:,} more" if len(all_items) > max_count else ""
    )


def get_first_line(error: BaseException) -> str:
    """Return the first line of a library's error message, to quote within a sentence."""
    return str(error).strip().partition("\n")[0]
