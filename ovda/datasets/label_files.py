"""Parses user-edited label tables: pseudo-label files, corrections and true labels."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl

from ovda.datasets.class_names import NONE_OF_THESE, ClassList
from ovda.datasets.label_formats import read_label_rows
from ovda.datasets.path_matching import ImageFinder, ImageNotFoundError
from ovda.errors import InputError, format_suggestion
from ovda.io.limits import MAX_CLASSES
from ovda.io.tables import UnusedRows, unescape_formula_cell
from ovda.io.terminal import log_warning

BOOLEAN_VALUES = dict.fromkeys(["true", "yes", "y", "x", "1", "1.0"], True) | dict.fromkeys(
    ["false", "no", "n", "0", "0.0"], False
)
COLUMNS = ("path", "label")
SCHEMA = pl.Schema({"path": pl.String, "label": pl.String, "selected": pl.Boolean})
EMPTY_LABELS = pl.DataFrame(schema=SCHEMA).select(COLUMNS)
MAX_REPORTED_ERRORS = 5  # per message
UNKNOWN_LABEL_HINT = (
    f" Write {NONE_OF_THESE!r} for an image of no listed class. If a class was renamed, "
    "add its former name to its `aliases` in a manifest."
)


class _UnmatchedRows:
    """The rows that match no image. They are not errors, because images get deleted after labelling."""

    def __init__(self, location: str) -> None:
        self._location, self._count, self._has_digest = location, 0, False
        self._messages: list[str] = []

    def add(self, message: str, has_digest: bool) -> None:
        self._count += 1
        self._has_digest |= has_digest
        if self._count <= MAX_REPORTED_ERRORS:
            self._messages.append(message)

    def check_source(self, is_match_required: bool) -> None:
        """Given that no row matched, raise `InputError` if the file seems to be of another source."""
        if self._count and (is_match_required or (self._count > 1 and not self._has_digest)):
            raise InputError(
                f"No row of {self._location} matches an image: {self._format_messages()}. "
                "Give each path relative to the source."
            )

    def format_notices(self) -> list[str]:
        return [f"Not used in {self._location}: {self._format_messages()}."] if self._count else []

    def _format_messages(self) -> str:
        omitted_count = self._count - len(self._messages)
        return "; ".join(self._messages) + f"; and {omitted_count:,} more rows" * (omitted_count > 0)


def read_labels(
    location: str, classes: ClassList, finder: ImageFinder, notify: Callable[[str], None] = log_warning
) -> pl.DataFrame:
    """Return `path`, `label` and `selected`, sorted by path. `notify` is told of unused rows."""
    table = _read_label_table(location, "label file", classes, finder, notify, use_selected=True)
    if table.is_empty():
        raise InputError(f"The label file {location} labels none of the images. Add rows below its header.")
    return table


def read_annotations(
    location: str,
    file_kind: str,
    classes: ClassList,
    finder: ImageFinder,
    notify: Callable[[str], None] = log_warning,
) -> pl.DataFrame:
    """Return `path` and `label`, sorted by path. `selected` is ignored, and no row is required.

    A label may be `NONE_OF_THESE` although that is not in `classes`.
    """
    return _read_label_table(location, file_kind, classes, finder, notify, use_selected=False).select(COLUMNS)


def _read_label_table(
    location: str,
    file_kind: str,
    classes: ClassList,
    finder: ImageFinder,
    notify: Callable[[str], None],
    use_selected: bool,
) -> pl.DataFrame:
    find_label = classes.find if use_selected else classes.find_label
    find_class = lru_cache(MAX_CLASSES)(lambda cell: find_label(unescape_formula_cell(cell)))
    reason = "`selected` is false and no image or class matches" if use_selected else "`label` is empty"
    unused_rows, unmatched_rows = UnusedRows(location, reason), _UnmatchedRows(location)
    by_path: dict[str, tuple[str, bool, int]] = {}
    errors: list[str] = []
    has_unknown_label = False
    for row_number, row in read_label_rows(location, file_kind, finder.source):
        if not use_selected and not row["label"].strip():
            unused_rows.add(row_number)
            continue
        flag = row.get("selected", "true").strip() if use_selected else "true"
        selected, digest = BOOLEAN_VALUES.get(flag.lower()), row.get("digest", "").strip()
        try:
            if selected is None:
                raise InputError(f"selected is {flag!r}. Write true or false.")
            path = finder.find(row["path"], digest)
            if not (label := find_class(row["label"])):
                hint = format_suggestion(row["label"], classes.names) if selected else ""
                raise InputError(f"{row['label']!r} is no class. {hint}")
        except InputError as error:
            if selected is False:
                unused_rows.add(row_number)
            elif isinstance(error, ImageNotFoundError):
                unmatched_rows.add(f"row {row_number}: {error}", bool(digest))
            else:
                errors.append(f"row {row_number}: {error}")
                has_unknown_label |= selected is not None and not find_class(row["label"])
        else:
            first_row = by_path.setdefault(path, (label, selected, row_number))
            if first_row[:2] != (label, selected):
                errors.append(f"row {row_number}: row {first_row[2]} conflicts for {path!r}. Keep one.")
        if len(errors) > MAX_REPORTED_ERRORS:
            errors[-1] = f"more follow, from row {row_number}."
            break
    if errors:
        hint = UNKNOWN_LABEL_HINT if has_unknown_label and not use_selected else ""
        raise InputError(f"{location}, " + " And ".join(errors) + hint)
    if not by_path:
        unmatched_rows.check_source(is_match_required=use_selected)
    for notice in [*unused_rows.format_notices(), *unmatched_rows.format_notices()]:
        notify(notice)
    labels, flags = ([values[index] for values in by_path.values()] for index in (0, 1))
    paths = list(by_path)
    by_path.clear()  # lowers peak memory
    return pl.DataFrame([paths, labels, flags], schema=SCHEMA, orient="col").sort("path")


def map_labels_to_digests(labels: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """Return `digest` and `label` for the labelled `images`. Duplicates must have equal labels."""
    labelled = images.select("path", "digest").join(labels, on="path")
    if len(conflicts := labelled.filter(pl.col("label").n_unique().over("digest") > 1).sort("path")):
        duplicates = (
            conflicts.filter(digest=conflicts["digest"][0]).unique("label", keep="first").sort("path")
        )
        raise InputError(
            f"The file gives {duplicates['path'][0]!r} and {duplicates['path'][1]!r} different labels, "
            "but they are the same image. Give them one label."
        )
    return labelled.select("digest", "label").unique().sort("digest")
