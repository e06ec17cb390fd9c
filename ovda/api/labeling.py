"""`ovda.label_images`."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import polars as pl
from pydantic_core import to_jsonable_python

from ovda.api.inputs import LabelTable, Location, parse_paths, save_labels, save_table
from ovda.config import parse_config
from ovda.datasets.index import ROLE_FILTERS
from ovda.datasets.path_lists import split_common_directory
from ovda.errors import InputError
from ovda.flows.launcher import launch_adapt
from ovda.io.credentials import redact_errors, reject_credentials
from ovda.io.filesystems import resolve_location
from ovda.io.terminal import silence_output
from ovda.pipeline.request import Request, open_store
from ovda.runs.output_table import read_output_table
from ovda.runs.records import read_run
from ovda.runs.results import Results


def label_images(
    source: Location | Iterable[Location],
    classes: Iterable[str] | Location | None = None,
    *,
    corrections: Location | LabelTable | None = None,
    truth: Location | LabelTable | None = None,
    verbose: bool = False,
    **options: Any,
) -> pl.DataFrame:
    """Label a set of images as `ovda adapt` does, and return the labels.

    Args:
        source: Whatever `ovda adapt` takes, or a list or column of image paths or URLs.
        classes: The class names, or a file of them. By default, the names of the subdirectories.
        corrections: Known labels to keep and to learn from: a file, a dict from path to label, or a polars
            DataFrame with the columns `path` and `label`.
        truth: True labels, which only score, in the same forms.
        verbose: Whether to print progress bars and notices.
        options: The other parameters of `ovda.flows.adapt`, such as `model`, `store` or `probabilities`.

    Returns:
        One row for each image, starting with `path`, `label` and `confidence`. An unreadable image has a null
        label and a reason in `skipped`. For a list, the rows and paths are those of the list, in its order.
    """
    if options.get("until") not in (None, "predict", "evaluate"):
        raise InputError("label_images returns the final labels. Omit `until`, or call ovda.flows.adapt.")
    with redact_errors(), nullcontext() if verbose else silence_output():
        if not isinstance(classes, str | os.PathLike | None):
            classes = list(classes)
        fields = to_jsonable_python(options | {"classes": classes}, fallback=os.fspath)
        reject_credentials(fields)
        request = parse_config(Request, fields | {"source": ""})
        store, rows = open_store(request.store), None
        if not isinstance(source, str | os.PathLike):
            raw_paths = parse_paths(source)
            locations = list(map(resolve_location, raw_paths))
            rows = pl.DataFrame({"raw_path": raw_paths, "path": split_common_directory(locations)[1]})
            source = save_table(store, pl.DataFrame({"path": sorted(set(locations))}), "images")
        files = {"source": os.fspath(source)}
        for name, labels in (("corrections", corrections), ("truth", truth)):
            if labels is not None:
                is_file = isinstance(labels, str | os.PathLike)
                files[name] = os.fspath(labels) if is_file else save_labels(store, labels, name)  # type: ignore[arg-type]
        run = read_run(store, launch_adapt(request.model_copy(update=files))["run"])
        assert run is not None
        results = Results(store, run)
        table = read_output_table(results, request.probabilities, request.embeddings)
    images = results.index.filter(ROLE_FILTERS["labelled"]).select("path", "skipped")
    table = images.join(table, on="path", how="left", maintain_order="left").select(*table.columns, "skipped")
    if rows is None:
        return table
    table = rows.join(table, on="path", how="left", maintain_order="left")
    return table.drop("path").rename({"raw_path": "path"})
