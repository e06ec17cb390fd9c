"""The model card of an export."""

import json
import os
from importlib.metadata import version
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from ovda.datasets.index import select_images
from ovda.encoders.names import is_local_model
from ovda.runs.results import Results

if TYPE_CHECKING:
    from ovda.classifier.classifier import Classifier


def render_model_card(
    results: Results,
    classifier: Classifier,
    include_onnx: bool,
    include_images: bool,
    include_text_encoder: bool,
) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, ""), undefined=StrictUndefined, trim_blocks=True
    )
    # The template renders user text only as JSON inside a code block, where markup is not interpreted.
    environment.filters["to_json"] = lambda text: json.dumps(text, ensure_ascii=False)
    environment.filters["strip_directory"] = lambda name: (
        os.path.basename(name) if is_local_model(name) else name
    )
    return environment.get_template("card.md.jinja").render(
        run=results.run,
        classifier=classifier,
        specs=list(filter(None, [classifier.model, classifier.vision])),
        adapted_count=len(select_images(results.index, "adapted")),
        correction_count=len(results.read_table("predict", "corrections")),
        version=version("ovda"),
        include_onnx=include_onnx,
        include_images=include_images,
        include_text_encoder=include_text_encoder,
    )
