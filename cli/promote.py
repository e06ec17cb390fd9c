"""Make a run the current result of its data set and method: accept one that was held, or roll back."""

from argparse import ArgumentParser, Namespace

from ovda.cli.options import load_results

EXAMPLE = "ovda promote previous --pin"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run from `ovda status`, `previous` or `current`")
    parser.add_argument("--pin", action="store_true", help="keep it current until the next `ovda promote`")
    parser.add_argument("--dataset", metavar="NAME", help="which data set, in a store with several")
    parser.add_argument("--source", metavar="URL", help="add this location of the data set's images")


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.io.terminal import escape_control_characters
    from ovda.runs.manual_promotion import promote_manually

    results = load_results(arguments, "evaluate")
    pointer_url = promote_manually(results, arguments.source, arguments.pin)
    if arguments.json:
        print_json({"run": results.run.id, "current": pointer_url, "pinned": arguments.pin})
    else:
        pin_text = " It is pinned: later runs leave it in place." if arguments.pin else ""
        print(escape_control_characters(f"{pointer_url} now names {results.run.id}.{pin_text}"))
