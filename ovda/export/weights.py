"""Saves a classifier with its models: `model/` in open_clip's format, `vision/` in transformers'."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from open_clip import CLIP
from open_clip.tokenizer import HFTokenizer
from torch import Tensor

from ovda.classifier.classifier import ENCODER_PREFIX, Classifier
from ovda.classifier.serialization import CLASSIFIER_FILE
from ovda.encoders.backends.open_clip import CONFIG_FILE, WEIGHT_FILES
from ovda.encoders.encoder import load_pinned_encoder
from ovda.encoders.spec import ModelSpec
from ovda.encoders.weights import Weights
from ovda.runs.classifier_lookup import load_classifier

CPU = torch.device("cpu")
# open_clip loads no model without a text encoder. This one has a few kilobytes, and rejects every prompt.
EMPTY_TEXT_CONFIG = {"context_length": 1, "vocab_size": 1, "width": 1, "heads": 1, "layers": 1}


def needs_text_encoder(classifier: Classifier) -> bool:
    """CoCoOp encodes text for each image. A fine-tuned model exists nowhere else, so it is kept whole."""
    is_coca = "multimodal_cfg" in classifier.model.config  # its decoder is tied to the text encoder's width
    return classifier.adapter == "conditional" or bool(classifier.encoder_weights) or is_coca


def save_with_models(classifier: Classifier, directory: Path, include_text_encoder: bool) -> Classifier:
    """Return the classifier as loaded from `directory`. Fine-tuned weights are merged into `model/`."""
    standalone = replace(
        classifier,
        model=_save_clip(classifier, directory / "model", include_text_encoder),
        vision=classifier.vision and _save_vision(classifier.vision, directory / "vision"),
        parameters={
            name: tensor
            for name, tensor in classifier.parameters.items()
            if not name.startswith(ENCODER_PREFIX)
        },
    )
    (directory / CLASSIFIER_FILE).write_bytes(standalone.to_bytes())
    return load_classifier(str(directory))


def _save_clip(classifier: Classifier, directory: Path, include_text_encoder: bool) -> ModelSpec:
    spec = classifier.model
    encoder = load_pinned_encoder(spec, CPU)
    tuned_weights = {ENCODER_PREFIX + name: tensor for name, tensor in classifier.encoder_weights.items()}
    weights, model_config = encoder.network.state_dict() | tuned_weights, spec.config
    if not include_text_encoder:
        weights, model_config = _remove_text_encoder(weights, model_config)
    weights = {name: _to_half_if_exact(tensor) for name, tensor in weights.items()}
    config = {"model_cfg": model_config, "preprocess_cfg": spec.preprocessing.model_dump(exclude={"bands"})}
    directory.mkdir()
    (directory / CONFIG_FILE).write_text(json.dumps(config, indent=1))
    (directory / WEIGHT_FILES[0]).write_bytes(safetensors.torch.save(weights))
    if include_text_encoder and isinstance(tokenizer := encoder.text_tower.tokenizer, HFTokenizer):
        tokenizer.save_pretrained(directory)  # open_clip reads it from here
    return spec.model_copy(
        update={
            "name": f"./{directory.name}",
            "config": model_config,
            "weights_digest": Weights([directory / WEIGHT_FILES[0]]).compute_digest(),
        }
    )


def _remove_text_encoder(
    weights: dict[str, Tensor], config: dict[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the weights and the config of the same model with `EMPTY_TEXT_CONFIG`."""
    with torch.device("meta"):  # only the shapes are needed
        shapes = CLIP(config["embed_dim"], config["vision_cfg"], EMPTY_TEXT_CONFIG).state_dict()
    kept_prefixes = (ENCODER_PREFIX, "logit_")
    return (
        {name: torch.zeros(meta.shape) for name, meta in shapes.items() if not name.startswith(kept_prefixes)}
        | {name: tensor for name, tensor in weights.items() if name.startswith(kept_prefixes)},
        config | {"text_cfg": EMPTY_TEXT_CONFIG, "custom_text": False},
    )


def _save_vision(spec: ModelSpec, directory: Path) -> ModelSpec:
    directory.mkdir()
    for file in load_pinned_encoder(spec, CPU).weights.files:
        shutil.copyfile(file, directory / file.name)
    return spec.model_copy(update={"name": f"./{directory.name}"})


def _to_half_if_exact(weights: Tensor) -> Tensor:
    """Return `weights` in fp16 if the conversion is exact, as for most of OpenAI's weights."""
    half = weights.half()
    return (
        half if weights.is_floating_point() and half.to(weights.dtype).equal(weights) else weights
    ).contiguous()
