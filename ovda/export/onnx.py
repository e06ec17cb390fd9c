"""Exports the classifier as one fp32 ONNX graph from pixels to probabilities."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.classifier.classifier import Classifier
from ovda.classifier.scores import Scorer, compute_probabilities
from ovda.encoders.encoder import Encoder, load_pinned_encoder
from ovda.encoders.image import get_pixel_statistics

INPUT_NAMES = ("pixels", "vision_pixels")
CPU = torch.device("cpu")


class _ClassifierModule(nn.Module):
    def __init__(self, encoders: list[Encoder], scorer: Scorer) -> None:
        super().__init__()
        self.towers = nn.ModuleList(encoder.network.visual for encoder in encoders)
        self.pixel_statistics = [get_pixel_statistics(encoder.preprocessing, CPU) for encoder in encoders]
        self.scorer = scorer

    def forward(self, pixels: list[Tensor]) -> Tensor:
        features = [
            F.normalize(tower((batch.permute(0, 3, 1, 2).float() - mean) / std), dim=1)
            for tower, batch, (mean, std) in zip(self.towers, pixels, self.pixel_statistics, strict=True)
        ]
        return compute_probabilities(torch.cat(features, 1), self.scorer)


def save_onnx(exported: Classifier, file: Path) -> None:
    """Write the graph to `file`. Any fine-tuned weights must already be merged into `exported.model`."""
    encoders: list[Encoder] = [load_pinned_encoder(exported.model, CPU)]
    if exported.vision:
        encoders.append(load_pinned_encoder(exported.vision, CPU))
    example_inputs = [
        torch.zeros(2, *encoder.preprocessing.size, 3, dtype=torch.uint8) for encoder in encoders
    ]
    for logger_name in ("torch.onnx", "onnxscript"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # they concern the exporter's internals
        program = torch.onnx.export(
            _ClassifierModule(encoders, exported.build_scorer(CPU)).eval(),
            (example_inputs,),
            input_names=INPUT_NAMES[: len(encoders)],
            output_names=["probabilities"],
            dynamic_shapes=([{0: "images"}] * len(encoders),),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props["classes"] = json.dumps(exported.classes)
    program.save(file)
