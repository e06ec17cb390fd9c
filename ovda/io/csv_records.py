"""Parses CSV text into numbered records, and rejects unclosed quotes that would merge rows."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ovda.errors import InputError

LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
MAX_SAMPLE_LENGTH = 4096


class Record(NamedTuple):
    row_number: int
    """The row number that a spreadsheet shows."""
    cells: list[str]


def iter_lines(text: str) -> Iterator[str]:
    """Yield each line with its terminator. `StringIO` would copy `text` at four bytes per character."""
    return (match[0] for match in LINE.finditer(text))


def detect_delimiter(line: str) -> str:
    """Return the delimiter of one line, normally the header: titles and free text would mislead detection."""
    from clevercsv import Detector

    dialect = Detector().detect(line[:MAX_SAMPLE_LENGTH].strip("\r\n"), delimiters=[",", ";", "\t"])
    return (dialect and dialect.delimiter) or ","


def split_line(line: str, delimiter: str, location: str) -> list[str]:
    """Return the stripped cells of one line. An unclosed quote extends to the end of `line`."""
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"Cannot read {location} as CSV: {error}. Check its quotes.") from error


def parse_records(
    lines: Iterable[str],
    delimiter: str,
    location: str,
    is_row: Callable[[list[str]], bool],
    first_row_number: int = 1,
) -> Iterator[Record]:
    """Yield the non-blank records of `lines`, numbered from `first_row_number`.

    A quoted cell may span lines, unless `is_row` accepts the cells of one of those lines.
    """
    is_exhausted = False

    def iter_tracked_lines() -> Iterator[str]:
        nonlocal is_exhausted
        yield from lines
        is_exhausted = True

    # `strict=True` would also reject padding after a closing quote.
    reader = csv.reader(iter_tracked_lines(), delimiter=delimiter, skipinitialspace=True)
    row_number, line_count = first_row_number - 1, 0
    try:
        for row_number, cells in enumerate(reader, first_row_number):
            is_multiline, line_count = reader.line_num > line_count + 1, reader.line_num
            if is_exhausted or (is_multiline and _contains_row(cells, delimiter, is_row)):
                raise InputError(
                    f"{location}, row {row_number}: a quote is not closed in this row, so the cell would "
                    "include the rows below. Close or remove the quote."
                )
            if "".join(cells).strip():
                yield Record(row_number, cells)
    except csv.Error as error:
        raise InputError(
            f"{location}, row {row_number + 1}: {error}. Check for an unclosed quote."
        ) from error


def _contains_row(cells: list[str], delimiter: str, is_row: Callable[[list[str]], bool]) -> bool:
    lines = (line for cell in cells if "\n" in cell or "\r" in cell for line in cell.splitlines())
    return any(is_row([cell.strip() for cell in line.split(delimiter)]) for line in lines)
