"""Resolves the model names of `--model`, `--teacher` and `encode.vision`, without importing torch."""

import os

from ovda.encoders.backend import list_backends
from ovda.encoders.backends.dinov2 import MODEL_FILES
from ovda.encoders.backends.open_clip import CONFIG_FILE, list_architectures
from ovda.errors import InputError, format_suggestion
from ovda.io.filesystems import resolve_location

COMMON_MODELS = ("ViT-B-16-SigLIP2", "ViT-B-32", "ViT-B-16", "ViT-L-14", "RN50")


def resolve_model_name(raw_name: str, base_directory: str = "") -> str:
    """Return the canonical name of an image-text model. A relative path starts at `base_directory`."""
    if name := _resolve_with_backends(raw_name, base_directory, has_text_tower=True):
        return name
    if os.path.isdir(directory := resolve_location(raw_name, base_directory)):
        raise InputError(
            f"The model directory {directory} has no {CONFIG_FILE}. Give one saved by open_clip."
        )
    raise InputError(
        f"Unknown model {raw_name!r}: not an open_clip name, hf-hub:org/repo or a directory. "
        + format_suggestion(
            raw_name.partition(":")[0].replace("/", "-"), [*COMMON_MODELS, *list_architectures()]
        )
    )


def resolve_vision_name(raw_name: str, base_directory: str = "") -> str:
    """Return the canonical name of a vision-only model, or `none`."""
    if raw_name.lower() == "none":
        return "none"
    if name := _resolve_with_backends(raw_name, base_directory, has_text_tower=False):
        return name
    raise InputError(
        f"encode.vision cannot be {raw_name!r}. Give org/repo on the hub, "
        f"a directory with {' and '.join(MODEL_FILES)}, or none."
    )


def is_local_model(name: str) -> bool:
    return os.path.isabs(name)


def _resolve_with_backends(raw_name: str, base_directory: str, has_text_tower: bool) -> str | None:
    backends = (backend for backend in list_backends() if backend.has_text_tower == has_text_tower)
    return next(filter(None, (backend.resolve_name(raw_name, base_directory) for backend in backends)), None)
