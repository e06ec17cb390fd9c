"""The options and the output that `export` and `predict` share for a label format."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from ovda.errors import InputError
from ovda.export.formats import LABEL_FORMATS, load_label_format

if TYPE_CHECKING:
    from ovda.export.labels import LabelExport


def add_format_options(parser: ArgumentParser, default_format: str) -> None:
    add, formats = parser.add_argument, [default_format, *LABEL_FORMATS]
    add(
        "--format",
        choices=formats,
        default=default_format,
        metavar="FORMAT",
        help=f"one of: {', '.join(formats)} (default: {default_format})",
    )
    add("--link", action="store_true", help="with --format: symbolic links to the images instead of copies")
    add(
        "--min-confidence",
        type=float,
        metavar="P",
        help="with --format: labels below this confidence, from 0 to 1, count as doubtful (default: 0.7)",
    )


def parse_label_export(arguments: Namespace, raw_directory: str | None) -> LabelExport | None:
    """Return None for the command's default format."""
    from ovda.export.labels import LabelExport
    from ovda.io.filesystems import resolve_location
    from ovda.labeling.doubt import MIN_CONFIDENCE

    if arguments.format not in LABEL_FORMATS:
        if arguments.link or arguments.min_confidence is not None:
            raise InputError(f"--link and --min-confidence need --format {', '.join(LABEL_FORMATS)}.")
        return None
    if not raw_directory:
        raise InputError(f"--format {arguments.format} needs a directory. Give it with --out.")
    return LabelExport(
        format_name=arguments.format,
        output_directory=resolve_location(raw_directory),
        use_links=arguments.link,
        min_confidence=MIN_CONFIDENCE if arguments.min_confidence is None else arguments.min_confidence,
    )


def print_label_export(summary: dict[str, Any]) -> None:
    from ovda.io.terminal import escape_control_characters

    headline = (
        "Exported {images:,} images to {folder} ({written:,} written, {moved:,} moved); "
        "{doubtful:,} are doubtful."
    ).format(**summary)
    for line in [headline, *load_label_format(summary["format"]).format_instructions(summary["folder"])]:
        print(escape_control_characters(line))
