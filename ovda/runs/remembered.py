"""The request and the classes that a run's record keeps, from which the run can be repeated."""

from contextlib import suppress
from typing import Any

from ovda.datasets.class_names import ClassList, create_class_name
from ovda.datasets.manifest import find_manifest_file, is_shipped_manifest, parse_class_entries
from ovda.errors import InputError
from ovda.io.filesystems import resolve_location
from ovda.labeling.labeler import LabelerInput
from ovda.pipeline.locations import resolve_option_paths
from ovda.pipeline.options import resolve_options
from ovda.pipeline.request import Request
from ovda.runs.results import Results


def serialize_request(request: Request) -> dict[str, Any]:
    """Return the given options of `request` with absolute paths, without those that only steer one run."""
    fields = request.model_dump(mode="json", exclude_defaults=True, exclude={"store", "until", "refresh"})
    if is_shipped_manifest(find_manifest_file(request.source, request.root)):
        return resolve_option_paths({"root": "."} | fields)
    return resolve_option_paths(fields) | {"source": resolve_location(request.source)}


def get_run_request(results: Results) -> Request:
    """Return the request that repeats the run, also from another working directory.

    If the record has no request, the result lacks most of the run's settings, wordings and label files.
    """
    fields = results.run.request or _infer_request_fields(results)
    return Request.model_validate(fields | {"store": results.store.location})


def read_run_classes(results: Results) -> ClassList:
    """Return the run's classes without listing its source. If the record has none, only their names."""
    run = results.run
    if run.classes is not None:
        return ClassList(parse_class_entries(run.classes), run.background)
    predictions = run.get_artifact("predict")
    names = results.read_table("prompts")["label"].unique(maintain_order=True)
    background = predictions.settings.get("background") if predictions else None
    with suppress(InputError):  # two default wordings may be equal where the run had its own
        return ClassList(list(map(create_class_name, names)), background)
    return ClassList([create_class_name(name, name) for name in names], background)


def _infer_request_fields(results: Results) -> dict[str, Any]:
    """Return what the steps of a run show of its options."""
    run, classes = results.run, read_run_classes(results)
    templates = results.get_artifact("prompts").settings.get("templates")
    fields: dict[str, Any] = {
        "source": run.source,
        "classes": classes.names,
        "background": classes.background,
        "templates": templates if isinstance(templates, list) else None,  # else it is their digest
        "method": run.method,
        "model": run.model,
        "seed": training.settings.get("seed") if (training := run.get_artifact("train")) else None,
    }
    if run.get_artifact("pseudo-label"):
        options = resolve_options(run.method, {})
        text_models = [step.model for step in run.steps if step.stage == "encode-text"]
        if options.accepts_label_settings and options.needs(LabelerInput.TEACHERS):
            fields["teachers"] = text_models
        if options.uses_vision:
            image_models = (step.model for step in run.steps if step.stage == "encode-images")
            fields["settings"] = {
                "encode.vision": next((name for name in image_models if name not in text_models), "none")
            }
    return fields
