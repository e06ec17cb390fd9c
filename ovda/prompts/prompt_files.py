"""Reads a user's prompt file."""

import json
from collections.abc import Callable, Iterator

from ovda.datasets.class_names import ClassList
from ovda.errors import InputError, format_suggestion
from ovda.io.tables import UnusedRows, read_rows, unescape_formula_cell
from ovda.io.terminal import log_warning
from ovda.io.text_files import read_user_text


def read_prompts(
    location: str, classes: ClassList, notify: Callable[[str], None] = log_warning
) -> dict[str, list[str]]:
    """Return prompts by class name, from JSON or from a table with the columns `label` and `prompt`."""
    is_json = location.lower().endswith(".json")
    rows = _read_json_rows(location) if is_json else _read_table_rows(location, classes, notify)
    prompts: dict[str, list[str]] = {}
    for row_location, label, prompt in rows:
        if not prompt.strip():
            continue
        if not (name := classes.find(label)):
            raise InputError(
                f"{row_location}: {label!r} is no class. {format_suggestion(label, classes.names)}"
            )
        prompts.setdefault(name, []).append(" ".join(prompt.split()))
    if not prompts:
        raise InputError(f"The prompt file {location} has no prompts. Add a row for each prompt.")
    return prompts


def _read_table_rows(
    location: str, classes: ClassList, notify: Callable[[str], None]
) -> Iterator[tuple[str, str, str]]:
    unused_rows = UnusedRows(location, "`prompt` is empty")
    rows = read_rows(
        location, "prompt file", ("label", "prompt"), lambda row: bool(classes.find(row["label"]))
    )
    for row_number, row in rows:
        if row["prompt"].strip():
            yield (
                f"{location}, row {row_number}",
                unescape_formula_cell(row["label"]),
                unescape_formula_cell(row["prompt"]),
            )
        else:
            unused_rows.add(row_number)
    for notice in unused_rows.format_notices():
        notify(notice)


def _read_json_rows(location: str) -> list[tuple[str, str, str]]:
    format_hint = 'Write it like {"cat": ["a small furry animal."], "dog": [...]}.'
    try:
        # As pairs, so that a repeated key loses no prompts.
        class_entries = json.loads(read_user_text(location, "prompt file"), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The prompt file {location} is not valid JSON: {error}. {format_hint}") from error
    if not isinstance(class_entries, tuple) or not all(
        isinstance(prompts, list) and all(isinstance(prompt, str) for prompt in prompts)
        for _, prompts in class_entries
    ):
        raise InputError(
            f"The prompt file {location} must give each class a list of sentences. {format_hint}"
        )
    return [(location, label, prompt) for label, prompts in class_entries for prompt in prompts]
