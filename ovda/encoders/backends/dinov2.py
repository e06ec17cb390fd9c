"""DINOv2, as transformers saves it: a vision-only model that separates similar images better than CLIP."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ovda.encoders.backend import Network
from ovda.encoders.backends.open_clip import HUB_PREFIX, REPOSITORY_PATTERN
from ovda.errors import InputError, get_first_line
from ovda.io.filesystems import resolve_location

if TYPE_CHECKING:
    from ovda.encoders.weights import Weights

MODEL_FILES = ("model.safetensors", "config.json")


class Dinov2Backend:
    has_text_tower = False

    def resolve_name(self, raw_name: str, base_directory: str) -> str | None:
        directory, repository = resolve_location(raw_name, base_directory), raw_name.removeprefix(HUB_PREFIX)
        if all(Path(directory, filename).is_file() for filename in MODEL_FILES):
            return directory
        return (
            repository
            if re.fullmatch(REPOSITORY_PATTERN, repository) and not os.path.isdir(directory)
            else None
        )

    def locate_weights(self, name: str, revision: str | None) -> Weights:
        from ovda.encoders.weights import Weights, fetch_hub_file

        if os.path.isabs(name):
            return Weights([Path(name, filename) for filename in MODEL_FILES])
        repository, _, named_revision = name.partition("@")
        tensor_file = fetch_hub_file(name, repository, MODEL_FILES[:1], revision or named_revision or None)
        revision = tensor_file.parent.name
        return Weights([tensor_file, fetch_hub_file(name, repository, MODEL_FILES[1:], revision)], revision)

    def build_network(self, name: str, weights: Weights) -> Network:
        import safetensors.torch
        from torch import nn

        from ovda.encoders.backends.dinov2_conversion import PREPROCESSING, convert_to_open_clip

        tensor_file, config_file = weights.files
        try:
            config = json.loads(config_file.read_bytes())
            if config["model_type"] != "dinov2" or config.get("use_swiglu_ffn"):
                raise InputError(
                    f"encode.vision cannot be {name}. Choose DINOv2 small, base or large, or none."
                )
            visual = convert_to_open_clip(config, safetensors.torch.load_file(tensor_file))
        except (safetensors.SafetensorError, ValueError, KeyError, RuntimeError) as error:
            reason = get_first_line(error)
            raise InputError(f"Cannot load the model {name} ({tensor_file}): {reason}") from error
        architecture = {"model_type": "dinov2", "embed_dim": config["hidden_size"]}
        return Network(nn.ModuleDict({"visual": visual}), PREPROCESSING, architecture)
