"""The `ovda` command."""

import argparse
import atexit
import logging
import os
import sys
import textwrap
import warnings
from collections.abc import Sequence
from gc import set_threshold
from typing import NoReturn

import ovda
from ovda.cli import (
    adapt,
    compare,
    demo,
    deploy,
    export,
    gc,
    manifest,
    predict,
    promote,
    report,
    review,
    serve,
    show,
    status,
)
from ovda.cli.signals import STOP_MESSAGE, StopHandler
from ovda.errors import InputError, OvdaError, format_suggestion
from ovda.io.credentials import redact_errors, reject_credentials
from ovda.io.streams import protect_standard_streams

COMMANDS = {
    "adapt": adapt,
    "status": status,
    "show": show,
    "review": review,
    "report": report,
    "predict": predict,
    "export": export,
    "manifest": manifest,
    "compare": compare,
    "deploy": deploy,
    "serve": serve,
    "promote": promote,
    "gc": gc,
    "demo": demo,
}
EXAMPLE = """\
ovda adapt photos --classes cat,dog,fox
ovda review
ovda export sorted --format folders"""


class VersionAction(argparse.Action):
    """Unlike argparse's own action, this reads the package metadata only when it is invoked."""

    def __call__(self, parser: argparse.ArgumentParser, *arguments: object, **options: object) -> NoReturn:
        print(f"ovda {ovda.__version__}")
        parser.exit()


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def run_process() -> NoReturn:
    """Run `main` with process-wide setup: streams, signal handlers and a fast exit."""
    protect_standard_streams()
    set_threshold(50_000)  # imports and long listings make many objects and little garbage
    if os.path.expanduser("~") == "~":  # no HOME and no passwd entry: Prefect would fail on import
        os.environ["HOME"] = os.devnull
    warnings.filterwarnings("ignore", "Failed to create the Prefect home")  # `Server` reports it
    exit_code = None

    @atexit.register  # registered before the handlers of torch, Prefect and ovda, so it runs last
    def skip_teardown() -> None:
        """Exit at once, because finalizing the objects of those libraries takes seconds."""
        if exit_code == 0 or stop_handler.stop_requested.is_set():
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(1 if exit_code is None else exit_code)

    stop_handler = StopHandler()
    try:
        exit_code = main()
        stop_handler.can_interrupt = False
    finally:
        # A library may have converted the interrupt to another exception. Its traceback is discarded.
        if stop_handler.stop_requested.is_set():
            stop_handler.report_stop()
    sys.exit(exit_code)


def main(argv: Sequence[str] | None = None) -> int:
    logging.getLogger("ovda").propagate = False  # notices print as plain lines, whatever Prefect sets up
    try:
        with redact_errors():
            arguments = _parse_arguments(argv)
            reject_credentials(vars(arguments) | {"set": None})  # settings have their own messages
            COMMANDS[arguments.command].run_command(arguments)
        sys.stdout.flush()
    except (OvdaError, OSError) as error:
        from ovda.io.terminal import escape_control_characters

        print(f"ovda: {escape_control_characters(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print(STOP_MESSAGE, end="", file=sys.stderr)  # after a signal, `StopHandler` prints it instead
        return 1
    return 0


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="ovda",
        description="Labels and an adapted CLIP classifier from unlabelled images.",
        epilog=_format_examples(EXAMPLE),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=VersionAction, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=_format_examples(module.EXAMPLE),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(subparser)
        subparser.add_argument(
            "--store", metavar="URL", help="where results are kept (default: $OVDA_STORE or .ovda)"
        )
        subparser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments, unknown_arguments = parser.parse_known_args(argv)
    if unknown_arguments:
        if not unknown_arguments[0].startswith("-"):
            raise InputError(
                f"Unexpected argument {unknown_arguments[0]!r}. Put a value with spaces in quotes."
            )
        tokens = (token.strip("[]") for token in subparsers.choices[arguments.command].format_usage().split())
        valid_flags = [token for token in tokens if token.startswith("--")]
        flag = unknown_arguments[0].partition("=")[0]
        raise InputError(f"Unknown option {flag}. {format_suggestion(flag, valid_flags)}")
    return arguments


def _format_examples(commands: str) -> str:
    return f"examples:\n{textwrap.indent(commands, '  ')}"
