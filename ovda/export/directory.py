"""Assembles an export from the classifier, its models, the model card and the optional files."""

from importlib.util import find_spec

from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.export.card import render_model_card
from ovda.export.images import check_outside_source, copy_images_by_class
from ovda.export.staging import check_destination, stage_export
from ovda.runs.results import Results


def export_classifier(
    results: Results, location: str, include_onnx: bool, include_images: bool, full_model: bool
) -> list[str]:
    """Write the export to `location`, and return the names of its top-level entries."""
    _check_options(location, results.run.source, include_onnx, include_images)
    from ovda.classifier.classifier import Classifier
    from ovda.export.weights import needs_text_encoder, save_with_models

    classifier = Classifier.from_bytes(results.store.read(results.classifier_file))
    if include_onnx and classifier.adapter == "conditional":
        raise InputError("CoCoOp runs the text encoder for each image, and has no ONNX form. Omit --onnx.")
    include_text_encoder = full_model or needs_text_encoder(classifier)
    with stage_export(location) as directory:
        exported = save_with_models(classifier, directory, include_text_encoder)
        if include_onnx:
            from ovda.export.onnx import save_onnx

            save_onnx(exported, directory / "classifier.onnx")
        if include_images:
            source = Source(results.run.source)
            copy_images_by_class(
                source, results.read_table("predict"), classifier.classes, directory / "images"
            )
        (directory / "README.md").write_text(
            render_model_card(results, classifier, include_onnx, include_images, include_text_encoder),
            encoding="utf-8",
        )
        return sorted(entry.name for entry in directory.iterdir())


def _check_options(location: str, source: str, include_onnx: bool, include_images: bool) -> None:
    check_destination(location)
    if include_images:
        check_outside_source(location, source)
    if include_onnx and not find_spec("onnxscript"):
        raise InputError("--onnx needs the package onnxscript. Install ovda with its extra [onnx].")
