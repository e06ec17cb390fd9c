"""A model's identity, as used in cache keys. Importing this module does not import torch."""

from typing import Any, Literal

from pydantic import BaseModel

from ovda.images.preprocessing import Preprocessing
from ovda.io.hashing import compute_cache_key

Precision = Literal["fp32", "bf16", "fp16", "int8"]

# Increment when a change to decoding, resizing, augmentation or an image tower changes the features.
IMAGE_PATH_VERSION = 3


class ModelSpec(BaseModel, frozen=True):
    name: str
    """The canonical name, as accepted by `--model`."""
    weights_digest: str
    config: dict[str, Any]
    """open_clip's description of the architecture."""
    preprocessing: Preprocessing
    precision: Precision
    """The precision of the image tower."""
    revision: str | None = None
    """The hub commit that has these weights. None for a directory, or if it was not recorded."""

    @property
    def weights_key(self) -> str:
        return compute_cache_key(self.weights_digest, self.config)

    @property
    def encoder_key(self) -> str:
        """Image features are interchangeable exactly when this is equal."""
        return compute_cache_key(
            self.weights_key, self.preprocessing.model_dump(), self.precision, IMAGE_PATH_VERSION
        )
