"""Reads user-edited CSV and Parquet tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import islice

import polars as pl
import polars.selectors as cs

from ovda.errors import InputError
from ovda.io.csv_records import detect_delimiter, iter_lines, parse_records, split_line
from ovda.io.filesystems import read_user_file
from ovda.io.limits import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from ovda.io.text_files import read_user_text

SUFFIXES = (".csv", ".parquet")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")  # Excel saves "Unicode Text" as .txt
FORMULA_START = r"'*[=+\-@\t\r]"  # includes leading quotes, so that escaping is reversible
MAX_HEADER_ROW = 20
MAX_LISTED_ROWS = 5

Row = dict[str, str]
"""Cells by lower-case column name."""
type Columns = Sequence[str | tuple[str, ...]]
"""A tuple holds alternative names of one column, in order of preference."""


class UnusedRows:
    """Counts the rows that are unused for one reason, and keeps the first row numbers."""

    def __init__(self, location: str, reason: str) -> None:
        self._location, self._reason = location, reason
        self._count = 0
        self._row_labels: list[str] = []

    def add(self, row_number: int) -> None:
        self._count += 1
        if self._count <= MAX_LISTED_ROWS:
            self._row_labels.append(f"row {row_number}")

    def format_notices(self) -> list[str]:
        remainder = f" and {self._count - MAX_LISTED_ROWS:,} more" * (self._count > MAX_LISTED_ROWS)
        rows = ", ".join(self._row_labels) + remainder
        return [f"Not used in {self._location}, because {self._reason}: {rows}."] if self._count else []


def check_table_name(location: str) -> None:
    if not location.lower().endswith(SUFFIXES):
        raise InputError(f"Cannot infer the format of {location}. End its name in .csv or .parquet.")


def unescape_formula_cell(cell: str) -> str:
    """Return `cell` without the quote that `escape_formula_cells` prepends."""
    return re.sub(f"^'(?={FORMULA_START})", "", cell)


def read_rows(
    location: str,
    file_kind: str,
    required_columns: Columns,
    is_data: Callable[[Row], bool] | None = None,
) -> Iterator[tuple[int, Row]]:
    """Stream the non-blank rows of a table with their row numbers.

    `is_data` distinguishes a row from free text above the header or inside a multi-line cell.
    """
    if location.lower().endswith(TEXT_SUFFIXES):
        return _read_csv_rows(location, file_kind, required_columns, is_data)
    check_table_name(location)
    return _read_parquet_rows(location, file_kind, required_columns)


def _read_csv_rows(
    location: str, file_kind: str, required_columns: Columns, is_data: Callable[[Row], bool] | None
) -> Iterator[tuple[int, Row]]:
    text = read_user_text(location, file_kind)
    _check_row_count(max(text.count("\n"), text.count("\r")) - 1, location)
    lines, title_lines = iter_lines(text), []
    for line in islice(lines, MAX_HEADER_ROW):
        if all(any(name in line.lower() for name in names) for names in _list_names(required_columns)):
            delimiter = detect_delimiter(line)
            header = split_line(line.lower(), delimiter, location)
            if (column_indexes := _find_columns(header, required_columns)) is not None:
                break
        title_lines.append(line)
    else:
        raise _build_header_error(location, file_kind, required_columns)
    min_cell_count = max(column_indexes, default=-1) + 1

    def is_row(cells: list[str]) -> bool:
        row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        return sum(map(bool, cells)) > 1 and (not is_data or is_data(row))

    for row_number, title_line in enumerate(title_lines, 1):
        if is_data and is_row(split_line(title_line, delimiter, location)):
            raise InputError(f"{location}, row {row_number}: this row is above the header. Move it below.")
    # The header is parsed with the rows, so that its quotes are checked too.
    lines = islice(iter_lines(text), len(title_lines), None)
    for row_number, cells in islice(
        parse_records(lines, delimiter, location, is_row, len(title_lines) + 1), 1, None
    ):
        if len(cells) != len(header):
            if len(cells) < min_cell_count or "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{location}, row {row_number}: the cell count is {len(cells)}, but the header has "
                    f"{len(header)} columns. Separate cells with {delimiter!r}, and quote a cell that "
                    "contains it."
                )
            cells += [""] * (len(header) - len(cells))
        yield row_number, dict(zip(header, cells, strict=False))


def _read_parquet_rows(location: str, file_kind: str, required_columns: Columns) -> Iterator[tuple[int, Row]]:
    try:
        scan = pl.scan_parquet(BytesIO(read_user_file(location, file_kind, MAX_TABLE_BYTES)))
        _check_row_count(scan.select(pl.len()).collect().item(), location)
        table = scan.select((~cs.nested()).cast(pl.String).fill_null("")).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read the {file_kind} {location}: {error}. Save it again.") from error
    header = [column.strip().lower() for column in table.columns]
    if _find_columns(header, required_columns) is None:
        raise _build_header_error(location, file_kind, required_columns)
    for row_number, cells in enumerate(table.iter_rows(), 2):
        if "".join(cells).strip():
            yield row_number, dict(zip(header, cells, strict=True))


def _list_names(columns: Columns) -> list[tuple[str, ...]]:
    return [(column,) if isinstance(column, str) else column for column in columns]


def _find_columns(header: Sequence[str], required_columns: Columns) -> list[int] | None:
    """Return the index of each required column, or None if one is missing or repeated."""
    names = [next(filter(header.__contains__, names), names[0]) for names in _list_names(required_columns)]
    return list(map(header.index, names)) if all(header.count(name) == 1 for name in names) else None


def _build_header_error(location: str, file_kind: str, required_columns: Columns) -> InputError:
    columns = " and ".join(names[0] for names in _list_names(required_columns))
    return InputError(f"The {file_kind} {location} needs a header row that names {columns} once each.")


def _check_row_count(row_count: int, location: str) -> None:
    if row_count > MAX_TABLE_ROWS:
        raise InputError(f"{location} has more than {MAX_TABLE_ROWS:,} rows, which is the limit.")
