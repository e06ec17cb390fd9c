"""Write a run's classifier, or its labelled images as sorted folders or for another tool."""

from argparse import ArgumentParser, Namespace

from ovda.cli.label_export import add_format_options, parse_label_export, print_label_export
from ovda.cli.options import add_run_options, load_results
from ovda.errors import InputError

EXAMPLE = """\
ovda export sorted --format folders
ovda export tasks --format label-studio --link
ovda export my-classifier --onnx"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="where to write; for a classifier, a new folder or its fsspec URL")
    add_format_options(parser, "classifier")
    add_run_options(parser)
    add("--onnx", action="store_true", help="add the whole classifier as classifier.onnx")
    add("--images", action="store_true", help="add copies of the labelled images, in a folder for each class")
    add("--full-model", action="store_true", help="keep the model's text encoder and tokenizer too")


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.export.labels import export_run_labels

    if (label_export := parse_label_export(arguments, arguments.folder)) is None:
        _export_classifier(arguments)
        return
    if arguments.onnx or arguments.images or arguments.full_model:
        raise InputError(
            f"--onnx, --images and --full-model apply to a classifier, not to --format {arguments.format}."
        )
    results = load_results(arguments, "evaluate", prefer_current=True)
    summary = {"run": results.run.id} | export_run_labels(results, label_export)
    (print_json if arguments.json else print_label_export)(summary)


def _export_classifier(arguments: Namespace) -> None:
    import shlex

    from ovda.cli.printing import print_json
    from ovda.export.directory import export_classifier
    from ovda.io.filesystems import resolve_location
    from ovda.io.terminal import escape_control_characters

    results = load_results(arguments, "evaluate", prefer_current=True)
    output_directory = resolve_location(arguments.folder)
    entry_names = export_classifier(
        results,
        output_directory,
        include_onnx=arguments.onnx,
        include_images=arguments.images,
        full_model=arguments.full_model,
    )
    if arguments.json:
        print_json({"run": results.run.id, "folder": output_directory, "contents": entry_names})
    else:
        print(escape_control_characters(f"Wrote {', '.join(entry_names)} to {arguments.folder}."))
        command = f"ovda predict {shlex.quote(arguments.folder)} IMAGES"
        print(escape_control_characters(f"Label new images with: {command}"))
