"""Write one HTML page on a run, to share it or to correct it without a server."""

from argparse import ArgumentParser, Namespace

from ovda.cli.options import add_run_options, load_results

DEFAULT_FILE = "ovda-report.html"
EXAMPLE = "ovda report --out birds.html"


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("--out", default=DEFAULT_FILE, metavar="FILE", help=f"(default: {DEFAULT_FILE})")


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.io.filesystems import resolve_location
    from ovda.io.terminal import escape_control_characters
    from ovda.report.output import write_report

    results, location = load_results(arguments, "evaluate"), resolve_location(arguments.out)
    byte_count = write_report(results, location)
    if arguments.json:
        print_json({"run": results.run.id, "report": location, "bytes": byte_count})
    else:
        file_name = escape_control_characters(arguments.out)
        print(f"Wrote {file_name} ({byte_count / 1e6:.1f} MB). Open it in a browser.")
