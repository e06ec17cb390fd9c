"""Adapt to 1,000 Fashion-MNIST images that ship with ovda."""

import shlex
from argparse import ArgumentParser, Namespace

DEFAULT_DIRECTORY = "ovda-demo"
EXAMPLE = """\
ovda demo
ovda demo --sample 100
ovda demo --unlabelled photos"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        default=DEFAULT_DIRECTORY,
        help=f"for the images and their labels (default: {DEFAULT_DIRECTORY})",
    )
    parser.add_argument("--sample", type=int, metavar="N", help="a quicker trial on N of the images")
    parser.add_argument(
        "--unlabelled", metavar="FOLDER", help="only write the tutorial's images to this new folder"
    )


def run_command(arguments: Namespace) -> None:
    from pathlib import Path

    from ovda.cli import adapt
    from ovda.cli.printing import print_json
    from ovda.io.terminal import escape_control_characters, log_warning
    from ovda.sample import CREDIT, unpack_sample, write_tutorial_images

    log_warning(CREDIT)
    if arguments.unlabelled:
        image_count = write_tutorial_images(Path(arguments.unlabelled))
        if arguments.json:
            print_json({"images": image_count})
        else:
            print(f"Wrote {image_count} images to {escape_control_characters(arguments.unlabelled)}.")
        return
    directory = Path(arguments.folder)
    adapt_arguments = [str(unpack_sample(directory)), "--out", str(directory / "labels.csv")]
    adapt_arguments += [] if arguments.sample is None else ["--sample", str(arguments.sample)]
    log_warning(f"$ ovda adapt {shlex.join(adapt_arguments)}")
    parser = ArgumentParser()
    adapt.add_arguments(parser)
    adapt.run_command(parser.parse_args(adapt_arguments, arguments))
