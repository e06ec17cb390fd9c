"""Prints results to standard output, without interpreting user text as markup or escape sequences."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ovda.io.terminal import escape_control_characters
from ovda.outputs.tables import escape_formula_cells

UNLIMITED_WIDTH = 10_000


def print_json(result: object) -> None:
    print(json.dumps(result, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows`, right-aligning the columns of numbers and percentages."""
    cells = [[_format_cell(value) for value in row] for row in rows]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, title in enumerate(header):
        is_numeric = all(re.fullmatch(r"[-+\d.,%]*( ±[\d.]+)?", row[index]) for row in cells)
        table.add_column(
            Text(escape_control_characters(title)), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in cells:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else UNLIMITED_WIDTH).print(table)


def print_csv(table: pl.DataFrame, include_header: bool = True) -> None:
    text = escape_formula_cells(table).write_csv(include_header=include_header)
    print(
        "\n".join(map(escape_control_characters, text.split("\n"))) if sys.stdout.isatty() else text,
        end="",
        flush=True,
    )


def format_percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def _format_cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else escape_control_characters(str(value))
