"""Label new images with a saved classifier."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ovda.cli.label_export import add_format_options, parse_label_export, print_label_export
from ovda.cli.options import add_column_options, add_run_options
from ovda.errors import InputError

if TYPE_CHECKING:
    import polars as pl

EXAMPLE = """\
ovda predict my-classifier new-photos --top-k 3
ovda predict .ovda new-photos --format folders --out sorted"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("classifier", metavar="CLASSIFIER", help="an exported folder, a classifier file, or a store")
    add(
        "images",
        nargs="+",
        metavar="IMAGES",
        help="image files, folders, archives or lists, or their fsspec URLs",
    )
    add_run_options(parser)
    add("--top-k", type=int, default=1, metavar="K", help="give each image's K best classes (default: 1)")
    add("--out", metavar="PATH", help="a .csv or .parquet file for the labels; with --format, a directory")
    add_column_options(parser)
    add_format_options(parser, "table")


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.export.labels import export_predictions
    from ovda.io.terminal import escape_control_characters
    from ovda.runs.batch_prediction import PredictionRequest, predict_images

    label_export = parse_label_export(arguments, arguments.out)
    if label_export and (arguments.probabilities or arguments.embeddings or arguments.top_k != 1):
        raise InputError(
            f"--top-k, --probabilities and --embeddings do not apply to --format {arguments.format}."
        )
    request = PredictionRequest(
        classifier=arguments.classifier,
        images=arguments.images,
        run_id=arguments.run,
        dataset=arguments.dataset,
        top_k=arguments.top_k,
        output_path=None if label_export else arguments.out,
        probabilities=arguments.probabilities,
        embeddings=arguments.embeddings,
    )
    result = predict_images(request, None if arguments.out or arguments.json else _print_batch)
    table, image_count = result.table, result.image_count
    if label_export:
        (print_json if arguments.json else print_label_export)(export_predictions(result, label_export))
    elif arguments.json:
        print_json({"images": image_count, "skipped": image_count - len(table), "rows": table.to_dicts()})
    elif arguments.out:
        print(f"Wrote {len(table):,} labels to {escape_control_characters(arguments.out)}.")


def _print_batch(batch: pl.DataFrame, index: int) -> None:
    from ovda.cli.printing import print_csv, print_table

    if sys.stdout.isatty():
        print_table(batch.columns, batch.rows())
    else:
        print_csv(batch, include_header=index == 0)
