"""Label a set of images, and adapt a classifier to it."""

import os
from argparse import ArgumentParser, Namespace

from ovda.cli.options import SOURCE_HELP, add_job_options, parse_request

EXAMPLE = """\
ovda adapt photos --classes cat,dog,fox --out labels.csv
ovda adapt photos --classes zebra
ovda adapt photos --classes names.txt --corrections corrections.csv"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    add_job_options(parser)


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.cli.summary import print_summary
    from ovda.flows.console import disable_console_log
    from ovda.flows.launcher import launch_adapt

    disable_console_log()
    request, print_result = parse_request(arguments), print_json if arguments.json else print_summary
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        print_result(launch_adapt(request))
        return

    from ovda.learners.self_training.distributed import init_process_group
    from ovda.pipeline.worker import run_worker

    # Under torchrun, rank 0 runs the flow and the other ranks only take part in training.
    with init_process_group() as rank:
        if rank == 0:
            print_result(launch_adapt(request))
        else:
            run_worker(request)
