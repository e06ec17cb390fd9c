"""Label Studio's tasks, with the labels as predictions, and the labelling configuration."""

import json
import os
import shlex
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import polars as pl

from ovda.datasets.class_names import NONE_OF_THESE

IMAGE_DIRECTORY, TASKS_FILE, CONFIG_FILE = "images", "tasks.json", "config.xml"


class LabelStudioFormat:
    metadata_names: tuple[str, ...] = (TASKS_FILE, CONFIG_FILE)

    def list_targets(self, labels: pl.DataFrame, class_names: list[str]) -> list[str]:
        return [f"{IMAGE_DIRECTORY}/{path}" for path in labels["path"]]

    def encode_metadata(self, labels: pl.DataFrame, class_names: list[str]) -> dict[str, bytes]:
        rows = labels.sort(~pl.col("doubtful"), "confidence", "path").iter_rows(named=True)
        tasks = ",\n".join(json.dumps(_build_task(row)) for row in rows)
        return {TASKS_FILE: f"[\n{tasks}\n]\n".encode(), CONFIG_FILE: _encode_config(class_names)}

    def format_instructions(self, output_directory: str) -> list[str]:
        return [
            "Start it with: LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={shlex.quote(output_directory)} label-studio",
            f"Create a project with {CONFIG_FILE}, add the local storage "
            f"{os.path.join(output_directory, IMAGE_DIRECTORY)} without syncing it, and import {TASKS_FILE}.",
        ]


def _build_task(row: dict[str, Any]) -> dict[str, Any]:
    choice = {
        "type": "choices",
        "from_name": "label",
        "to_name": "image",
        "value": {"choices": [row["label"]]},
    }
    return {
        "data": {
            "image": f"/data/local-files/?d={quote(row['target'])}",
            **{name: row[name] for name in ("path", "digest", "doubtful")},
        },
        "predictions": [{"model_version": "ovda", "score": row["confidence"], "result": [choice]}],
    }


def _encode_config(class_names: list[str]) -> bytes:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image")
    choices = ElementTree.SubElement(view, "Choices", name="label", toName="image", choice="single")
    for name in dict.fromkeys([*class_names, NONE_OF_THESE]):
        # In `value`, Label Studio expands $name to a task's field. Results hold the alias, if there is one.
        attributes = {"value": name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"), "alias": name}
        ElementTree.SubElement(choices, "Choice", attributes if "$" in name else {"value": name})
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="utf-8") + b"\n"
