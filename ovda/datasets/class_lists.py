"""Parses class names from a file or from the value of `--classes`."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ovda.datasets.class_names import normalize_name
from ovda.errors import InputError
from ovda.io.csv_records import Record, detect_delimiter, iter_lines, parse_records, split_line
from ovda.io.filesystems import is_url, open_location, resolve_location
from ovda.io.limits import MAX_LIST_BYTES
from ovda.io.text_files import read_user_text

MAX_HEADER_ROW = 5
FILE_PATH_PATTERN = re.compile(r"[^,]*[/\\][^,]*|.*\.(txt|csv|tsv|names)", re.IGNORECASE)
# The header patterns match the result of `normalize_name`.
PRIMARY_HEADER = re.compile(r"class(es)?|(class)?names?|labels?|category")
SECONDARY_HEADER = re.compile(
    r"categories|species|taxon|taxa|klassen?|cla(ss|s)es?|[ck]at[eé]gor[ií][ae][ns]?|nom|nombre"
    r"|(class|label|category|display|common|scientific|species|object|english)(name|label)s?"
)
POSSIBLE_HEADER = re.compile(
    r"(type|object|item|tag|breed|title|description|id)s?|.+(classes|labels|categories|names|:)"
)
IDENTIFIER = re.compile(r"[A-Za-z]{0,2}[-_]?\d+(\.0)?|/[mg]/\w+|[0-9a-f-]{32,}")
LEADING_INDEX = re.compile(r"(?P<index>n?\d{1,9})([.)]\s*|[\s:,;=]+|\s-\s)(?P<name>[^\d\s].*)")
TRAILING_INDEX = re.compile(r"(?P<name>.*[^\s:,;=])[\s:,;=]+(?P<index>\d{1,9})")
DELIMITER_HINT = re.compile(r"\"?sep=.\"?[,;\t]*\s*", re.IGNORECASE)


def find_class_file(raw_value: str, base_directory: str = "") -> str | None:
    """Return the location that `raw_value` names, or None if it is a list of class names."""
    location = resolve_location(raw_value, base_directory)
    fs, path = open_location(location)
    return (
        location if is_url(raw_value) or FILE_PATH_PATTERN.fullmatch(raw_value) or fs.isfile(path) else None
    )


def parse_class_names(line: str) -> list[str]:
    """Return the names in a CSV line: `cat, dog, "bed, double"` has three."""
    records = parse_records([re.sub("[\r\n]", ",", line)], ",", "--classes", bool)
    return [name for record in records for name in _strip_cells(record.cells)]


def read_class_names(location: str) -> list[str]:
    """Return the names in a file with one name per line, one line of names, or a name column."""
    if location.lower().endswith((".json", ".yaml", ".yml", ".xlsx", ".xls", ".ods", ".parquet")):
        raise InputError(f"The class list {location} is not plain text. Save it with one name per line.")
    text = read_user_text(location, "class list", MAX_LIST_BYTES)
    # Comments become blank lines, which keeps the row numbers.
    lines = ["\n" if _is_comment(line) else line for line in iter_lines(text)]
    values = _strip_cells(lines)
    is_table = location.lower().endswith((".csv", ".tsv")) or any("\t" in value for value in values)
    if is_table or len(_strip_cells(text.splitlines())) == 1:
        return _parse_table(lines, location)
    names = [_strip_quotes(value) for value in _strip_cells("".join(lines).splitlines())]
    _check_headerless_names(names, location)
    return names


def _is_comment(line: str) -> bool:
    return bool(re.match(r"\s*# +[^\s,;]", line) or DELIMITER_HINT.fullmatch(line))


def _strip_quotes(line: str) -> str:
    """Remove the quotes that a spreadsheet puts around a cell."""
    return line[1:-1].replace('""', '"').strip() if re.fullmatch(r'"([^"]|"")+"', line) else line


def _parse_table(lines: list[str], location: str) -> list[str]:
    first_lines = [line for line in lines if line.strip()][:MAX_HEADER_ROW]
    header_line = next(filter(_has_header_cell, first_lines), "")
    sample_line = next((line for line in [header_line, *first_lines] if re.search("[,;\t]", line)), "")
    delimiter = detect_delimiter(sample_line)
    column_count = len(split_line(header_line, delimiter, location))
    records = list(parse_records(lines, delimiter, location, lambda cells: len(cells) >= column_count))
    if len(records) == 1:
        names = _strip_cells(records[0].cells)
        if header_line and all(
            _is_header(name) or POSSIBLE_HEADER.fullmatch(normalize_name(name)) for name in names
        ):
            raise InputError(f"The class list {location} has only a header. Add a row for each class.")
        return names
    for index, record in enumerate(records[:MAX_HEADER_ROW]):
        if any(map(_is_header, record.cells)):
            # A title has fewer cells than the header. Above a single column, it could be a class.
            cell_count = len(_strip_cells(record.cells))
            if any(len(_strip_cells(title.cells)) >= cell_count for title in records[:index]):
                raise InputError(
                    f"In the class list {location}, {next(filter(_is_header, record.cells))!r} could be a "
                    "header or a class. Remove the rows above a header, or save the names alone as a "
                    ".txt file."
                )
            return _read_name_column(record, records[index + 1 :], lines, location)
    for row_number, cells in records:
        if len(_strip_cells(cells)) > 1:
            raise InputError(
                f"The class list {location} has several columns in row {row_number}, and no header. Add the "
                f"header `name` above the names, and quote a name that contains {delimiter!r}."
            )
    names = [name for record in records for name in _strip_cells(record.cells)]
    _check_headerless_names(names, location)
    return names


def _read_name_column(header: Record, rows: list[Record], lines: list[str], location: str) -> list[str]:
    column_count = len(header.cells)
    for index, (row_number, cells) in enumerate(rows):
        if _strip_cells(cells[column_count:]):
            # Where the list separator is a semicolon, spreadsheets leave `bed, double` unquoted.
            line = lines[row_number - 1].strip()
            if column_count > 1 or not re.fullmatch(r'[^,;\t"]+(, +[^,;\t"\d][^,;\t"]*)+', line):
                raise InputError(
                    f"The class list {location} has {len(cells)} cells in row {row_number}, but "
                    f"{column_count} in its header. Quote a name that contains the delimiter, "
                    "or give each column a header."
                )
            cells = [line]
        rows[index] = Record(
            row_number, [cell.strip() for cell in cells] + [""] * (column_count - len(cells))
        )
    column = _select_name_column(header.cells, rows, location)
    for row_number, cells in rows:
        if not cells[column]:
            raise InputError(
                f"The class list {location} has no name in row {row_number}, column "
                f"{header.cells[column].strip()!r}. Add the name or remove the row."
            )
        if re.search("[\r\n]", cells[column]):
            raise InputError(
                f"{location}, row {row_number}: the name spans lines. Check for an unclosed quote."
            )
    return [cells[column] for _, cells in rows]


def _select_name_column(header: list[str], rows: list[Record], location: str) -> int:
    text_columns = [
        column
        for column in range(len(header))
        if not all(IDENTIFIER.fullmatch(cells[column]) for _, cells in rows if cells[column])
    ]
    primary, secondary = (
        [column for column, cell in enumerate(header) if pattern.fullmatch(normalize_name(cell))]
        for pattern in (PRIMARY_HEADER, SECONDARY_HEADER)
    )
    candidates = (
        [column for column in primary if column in text_columns]
        or [column for column in secondary if column in text_columns]
        or [column for column in primary if "name" in normalize_name(header[column])]
    )
    if not candidates and text_columns:
        raise InputError(
            f"In the class list {location}, the column {header[(primary or secondary)[0]].strip()!r} holds "
            f"ids, and {header[text_columns[0]].strip()!r} holds text. Change the header of the column "
            "with the class names to `name`."
        )
    candidates = candidates or primary or secondary
    if len(candidates) > 1:
        raise InputError(
            f"The class list {location} has several columns that could hold the names: "
            f"{', '.join(repr(header[column].strip()) for column in candidates)}. Keep one of them."
        )
    return candidates[0]


def _check_headerless_names(names: list[str], location: str) -> None:
    """Raise `InputError` if `names` may include a header, ids or bullets."""
    if not names:
        return
    if _has_header_cell(names[0]) or POSSIBLE_HEADER.fullmatch(normalize_name(names[0])):
        raise InputError(
            f"In the class list {location}, {names[0]!r} could be a header or a class. "
            "Remove it, or if it is a class, move it down. Save a table as a .csv file."
        )
    if len(names) > 1 and (_has_index_column(names) or all(re.match(r"[-*•] ", name) for name in names)):
        raise InputError(
            f"In the class list {location}, each line has an id or a bullet, as in {names[0]!r}. Remove "
            "those, or if they belong to the names, save the list as a .csv file with the header `name`."
        )


def _has_index_column(names: list[str]) -> bool:
    """Return True for `0 cat`, `1 dog`, and False for `1 euro`, `2 euro`: only the numbers differ."""
    for pattern in (LEADING_INDEX, TRAILING_INDEX):
        matches = [match for name in names if (match := pattern.fullmatch(name))]
        if len(matches) == len(names) and len({match["name"] for match in matches}) > 0.9 * len(names):
            indices = sorted(int(match["index"].removeprefix("n")) for match in matches)
            is_wordnet = all(match["index"].startswith("n") for match in matches)
            if is_wordnet or (indices[0] <= 1 and all(low < high for low, high in pairwise(indices))):
                return True
    return False


def _has_header_cell(line: str) -> bool:
    return any(map(_is_header, re.split('[,;\t"]', line)))


def _is_header(cell: str) -> bool:
    return any(pattern.fullmatch(normalize_name(cell)) for pattern in (PRIMARY_HEADER, SECONDARY_HEADER))


def _strip_cells(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]
