"""Run the manifests' schedules on this machine, until it is stopped."""

from argparse import ArgumentParser, Namespace

from ovda.cli.signals import STOP_TIMEOUT_SECONDS

EXAMPLE = "ovda serve shop.yaml --store /data/store"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("manifests", nargs="+", metavar="MANIFEST", help="files, URLs or shipped names")
    add("--root", metavar="URL", help="the folder in which the manifests' data lies")
    add(
        "--port",
        type=int,
        default=4200,
        help="for Prefect's server, unless one is configured (default: 4200)",
    )


def run_command(arguments: Namespace) -> None:
    from ovda.flows.serving import serve_manifests

    # The margin lets the runner exit before the signal handler forces this process to.
    serve_manifests(
        arguments.manifests, arguments.store, arguments.root, arguments.port, STOP_TIMEOUT_SECONDS - 0.7
    )
