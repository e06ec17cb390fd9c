"""Open a local web app to correct a run's labels, which refit after each answer."""

import re
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from ovda.cli.options import add_run_options, load_results
from ovda.errors import InputError

if TYPE_CHECKING:
    from ovda.pipeline.request import Request

PAGE_LOAD_SECONDS = 1.5
DEFAULT_DIRECTORY = "ovda-review"
EXAMPLE = "ovda review\novda review --port 8600 --no-browser"


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    add = parser.add_argument
    add(
        "--out",
        metavar="DIRECTORY",
        help=f"where the answers and the labels go (default: {DEFAULT_DIRECTORY}/DATASET)",
    )
    add("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: any free one)")
    add("--no-browser", action="store_true", help="only print the address")


def run_command(arguments: Namespace) -> None:
    import webbrowser

    from ovda.flows.console import disable_console_log
    from ovda.io.filesystems import is_url, resolve_location
    from ovda.review.server import start_server
    from ovda.review.session import open_session
    from ovda.review.worker import Worker

    if is_url(arguments.out or ""):
        raise InputError(f"--out {arguments.out} is a URL. Give a local directory.")
    results = load_results(arguments, "predict")
    default_path = f"{DEFAULT_DIRECTORY}/{re.sub(r'[^\w-]', '_', results.run.dataset)}"
    path = Path(resolve_location(arguments.out or default_path))
    disable_console_log()
    # At the default of 5 ms, each request would queue for the GIL many times while torch is imported.
    sys.setswitchinterval(0.0005)
    with open_session(results, path) as session, start_server(session, arguments.port) as url:
        _print_event(
            arguments,
            {"run": results.run.id, "url": url, "directory": str(path)},
            [f"Review at {url}", f"Each answer is saved in {path} at once. Ctrl-C stops the server."],
        )
        if not arguments.no_browser:
            Thread(target=webbrowser.open, args=(url,), daemon=True).start()  # some browsers block
        time.sleep(PAGE_LOAD_SECONDS)  # the worker imports torch, which would slow the first page
        Worker(session, lambda request: _run_pipeline(arguments, request)).run_until_closed()


def _run_pipeline(arguments: Namespace, request: Request) -> dict[str, Any]:
    from ovda.flows.launcher import launch_adapt
    from ovda.review.directory import format_command

    summary, command = launch_adapt(request), format_command(request)
    lines = [f"Wrote {summary['labelled']:,} labels to {request.out}. To repeat the result:", f"  {command}"]
    _print_event(arguments, summary | {"command": command}, lines)
    return summary


def _print_event(arguments: Namespace, fields: dict[str, Any], lines: list[str]) -> None:
    from ovda.cli.printing import print_json
    from ovda.io.terminal import escape_control_characters

    if arguments.json:
        print_json(fields)
    else:
        print("\n".join(map(escape_control_characters, lines)))
    sys.stdout.flush()
