"""Run methods, models and settings side by side, or rerun a table of either paper."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from ovda.cli.options import SOURCE_HELP, add_job_options, parse_assignments
from ovda.errors import OvdaError

if TYPE_CHECKING:
    from ovda.comparison.request import Comparison

EXAMPLE = "ovda compare photos --method zero-shot --method upl --sweep labels.k=4,16 --seeds 3"

# The fields of `Request` that a comparison sets itself, instead of passing them on to each cell.
COMPARISON_FIELDS = ("source", "method", "model", "out")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="*", metavar="SOURCE", help=SOURCE_HELP)
    add("--table", metavar="NAME|FILE", help="a table file, or a shipped one such as upl-table-5")
    add("--sweep", action="append", default=[], metavar="KEY=V1,V2", help="a setting's values; all combine")
    add("--seeds", type=int, metavar="N", help="run each cell with N seeds, counting from --seed")
    add("--per-class", action="store_true", help="also show each class's accuracy")
    add("--ray", metavar="ADDRESS", help="spread the cells over this Ray cluster")
    add_job_options(parser, is_comparison=True)


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.flows.console import disable_console_log

    disable_console_log()
    comparison = _parse_comparison(arguments)
    comparison.check_inputs()  # before torch and Prefect are imported
    from ovda.flows.embedded import start_embedded_server

    start_embedded_server()  # it starts while torch loads
    from ovda.flows import compare

    result = compare(**comparison.model_dump())
    (print_json if arguments.json else _print_result)(result)
    if result["failed"]:
        raise OvdaError(
            f"{result['failed']} of {len(result['cells'])} cells failed. The same command retries them."
        )


def _parse_comparison(arguments: Namespace) -> Comparison:
    from ovda.comparison.request import Comparison
    from ovda.config import parse_config
    from ovda.pipeline.request import Request

    values = vars(arguments)
    options = {
        name: values[name]
        for name in Request.model_fields
        if name in values and name not in COMPARISON_FIELDS
    }
    sweep = parse_assignments(arguments.sweep, "--sweep", "labels.k=4,16")
    fields = {name: values[name] for name in Comparison.model_fields if name in values} | {
        "methods": arguments.method,
        "models": arguments.model,
        "sweep": {key: [value.strip() for value in text.split(",")] for key, text in sweep.items()},
        "options": options | {"settings": parse_assignments(arguments.set, "--set", "labels.k=8")},
    }
    return parse_config(Comparison, fields, "--")


def _print_result(result: dict[str, Any]) -> None:
    from ovda.cli.printing import print_table
    from ovda.comparison.markdown import LEGEND
    from ovda.io.terminal import escape_control_characters

    text = result["text"]
    for title, (header, *rows) in [
        (f"{result['title']} {LEGEND}", text["scores"]),
        *text["pseudo_labels"].items(),
        *text["by_class"].items(),
    ]:
        print(f"\n{escape_control_characters(title.strip())}")
        print_table(header, rows)
    for heading, lines in text["notes"].items():
        if lines:
            print(f"\n{heading}:", *map(escape_control_characters, lines), sep="\n  ")
    print(f"\nThe tables, results.md and plot.png are in {escape_control_characters(result['out'])}")
