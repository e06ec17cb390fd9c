"""Print or save a stage's table, or what changed in it between two runs."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from ovda.cli.options import add_run_options, load_results
from ovda.errors import InputError
from ovda.stages.names import STAGE_NAMES

if TYPE_CHECKING:
    import polars as pl

    from ovda.runs.query import TableQuery

DEFAULT_ROW_LIMIT = 20
MAX_SETTING_LENGTH = 24
CLASS_SETTING_SUFFIXES = (": classes", ": prompt names", ": descriptions")
EXAMPLE = "ovda show predict --max-confidence 0.5\novda show predict --against previous"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("stage", choices=STAGE_NAMES, metavar="STAGE", help=f"one of: {', '.join(STAGE_NAMES)}")
    add_run_options(parser)
    add("--model", metavar="NAME", help="which model's table, for an encoding stage (default: the student)")
    add("--confusion", action="store_true", help="for evaluate: which labels each true class got")
    add("--curve", action="store_true", help="for evaluate: the accuracy of each epoch's pseudo-labels")
    add("--words", action="store_true", help="for train: the words nearest to the soft prompts")
    add("--epoch", type=int, metavar="N", help="for train: the pseudo-labels of one epoch")
    add(
        "--against",
        metavar="RUN",
        help="only the labels that differ from those of a run, `previous` or `current`",
    )
    _add_filter_options(parser)
    add(
        "--limit",
        type=int,
        metavar="N",
        help=f"at most N rows; 0 for all (default: {DEFAULT_ROW_LIMIT} on screen)",
    )
    add("--csv", action="store_true", help="print the rows as CSV")
    add("--out", metavar="FILE", help="write the rows to this .csv or .parquet file")


def _add_filter_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("rows").add_argument
    add("--class", dest="label", metavar="NAME", help="only those with this label")
    add("--selected", action="store_true", help="only the pseudo-labels that are trained on")
    add("--min-confidence", type=float, metavar="P", help="only those with at least this confidence, 0 to 1")
    add("--max-confidence", type=float, metavar="P", help="only those with at most this confidence")
    add("--changed", action="store_true", help="only the labels that differ from zero-shot's")
    add("--disagree", action="store_true", help="only the images on which the teachers disagree")
    add("--wrong", action="store_true", help="only the labels that differ from the true ones")
    add("--skipped", action="store_true", help="only the images that could not be read")
    add("--review", action="store_true", help="first the labels whose correction would help most")


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_csv, print_json
    from ovda.io.terminal import escape_control_characters
    from ovda.runs.query import execute_query

    query = _parse_query(arguments)
    if arguments.csv and arguments.json:
        raise InputError("Choose --csv or --json, not both.")
    rows, match_count, metadata = execute_query(load_results(arguments, query.stage), query, arguments.out)
    if arguments.json:
        print_json(metadata | {"rows": rows.to_dicts()})
    elif arguments.csv:
        print_csv(rows)
    elif arguments.out:
        print(f"Wrote {len(rows):,} rows to {escape_control_characters(arguments.out)}.")
    else:
        is_per_class = query.stage == "evaluate" and not arguments.confusion
        if query.limit is None and not is_per_class:
            rows = rows.head(DEFAULT_ROW_LIMIT)
        _print_rows(rows, match_count, metadata["url"])
        if differences := metadata.get("against"):
            _print_differences(differences)


def _parse_query(arguments: Namespace) -> TableQuery:
    from dataclasses import fields

    from ovda.runs.query import SECONDARY_TABLE_REQUIREMENTS, TableQuery
    from ovda.runs.row_filter import RowFilter

    values = vars(arguments)
    return TableQuery(
        stage=arguments.stage,
        model=arguments.model,
        secondary_tables=tuple(name for name in SECONDARY_TABLE_REQUIREMENTS if values[name]),
        epoch=arguments.epoch,
        baseline_run_id=arguments.against,
        row_filter=RowFilter(**{field.name: values[field.name] for field in fields(RowFilter)}),
        limit=arguments.limit,
    )


def _print_rows(rows: pl.DataFrame, match_count: int, file_url: str) -> None:
    import polars.selectors as cs

    from ovda.cli.printing import print_table
    from ovda.io.terminal import escape_control_characters

    rows = rows.with_columns(cs.by_name("words", require_all=False).list.join(" ")).select(~cs.nested())
    rows = rows.drop("digest", strict=False) if "path" in rows.columns else rows
    print_table([column.replace("_", " ") for column in rows.columns], rows.rows())
    hint = "; --limit 0 shows all" if len(rows) < match_count else ""
    print(f"\n{len(rows):,} of {match_count:,} rows{hint}. File: {escape_control_characters(file_url)}")


def _print_differences(differences: dict[str, Any]) -> None:
    from ovda.cli.printing import print_table
    from ovda.io.terminal import escape_control_characters
    from ovda.runs.changes import DIGEST_PATTERN, format_class_changes, format_label_changes

    print(f"\nSince {differences['run']}, {format_label_changes(differences)}.")
    class_changes = format_class_changes(differences["classes"])
    for phrase in class_changes:
        print(f"  {escape_control_characters(phrase)}")
    rows = []
    for name, values in differences["settings"].items():
        if class_changes and name.endswith(CLASS_SETTING_SUFFIXES):
            continue
        is_hashed = any(DIGEST_PATTERN.fullmatch(str(value)) for value in values)
        cells = [None if value is None else str(value)[:MAX_SETTING_LENGTH] for value in values]
        rows.append([name, *([None, "(changed)"] if is_hashed else cells)])
    if rows:
        print_table(["setting", "then", "now"], rows)
