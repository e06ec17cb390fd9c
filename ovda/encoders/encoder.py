"""A loaded, frozen model of any backend, and the only function that loads one.

The towers are imported on first use: open_clip takes seconds, and a run on cached features needs none.
"""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ovda.encoders.backend import find_backend
from ovda.encoders.hardware import has_fast_bf16, has_onednn
from ovda.encoders.initialization import SkipRandomInit
from ovda.encoders.optimized.calibration import CALIBRATION_IMAGES, generate_calibration_images
from ovda.encoders.spec import ModelSpec, Precision
from ovda.encoders.weights import Weights, find_cached_revision, translate_download_errors
from ovda.errors import InputError

if TYPE_CHECKING:
    from ovda.encoders.image import ImageTower
    from ovda.encoders.text import TextTower

VALIDATION_IMAGES = range(CALIBRATION_IMAGES.stop, CALIBRATION_IMAGES.stop + 4)
MIN_COSINE_SIMILARITY = 0.99
MAX_LOADED_ENCODERS = 3  # a run alternates between its model, a teacher and a vision-only model
# Overrides the checkpoint's scale, which ranges from 14 to 120: thresholds and margins assume OpenAI's.
# This is that value as torch computes it, 100 within float32 rounding.
LOGIT_SCALE = 100.00000762939453


class Encoder:
    logit_scale = LOGIT_SCALE

    def __init__(self, name: str, weights: Weights, device: torch.device) -> None:
        self.name, self.weights, self.device = name, weights, device
        with SkipRandomInit(is_checkpoint_immutable=weights.revision is not None):
            module, self.preprocessing, self.config, self._load_tokenizer = find_backend(name).build_network(
                name, weights
            )
        self.network: Any = module.eval().requires_grad_(False).to(device)
        self._image_towers: dict[Precision, ImageTower] = {}

    @cached_property
    def text_tower(self) -> TextTower:
        from ovda.encoders.text import TextTower

        assert self._load_tokenizer, f"{self.name} is a vision-only model"
        with translate_download_errors(self.name):  # some tokenizers come from the hub
            return TextTower(self.network, self._load_tokenizer())

    @cached_property
    def weights_digest(self) -> str:
        return self.weights.compute_digest()

    def get_image_tower(self, precision: Precision) -> ImageTower:
        if precision not in self._image_towers:
            self._image_towers[precision] = self._build_image_tower(self.network, precision)
        return self._image_towers[precision]

    def build_tuned_tower(self, weights: Mapping[str, Tensor], precision: Precision) -> ImageTower:
        """Return an image tower with other `weights`, named as within `visual`."""
        network = self.copy_image_encoder()
        network.visual.load_state_dict(weights)
        return self._build_image_tower(network, precision)

    def _build_image_tower(self, network: Any, precision: Precision) -> ImageTower:
        from ovda.encoders.image import ImageTower

        return ImageTower(network, self.preprocessing, precision)

    def copy_image_encoder(self) -> Any:
        """Return a network with a private copy of `visual`. All other weights are shared."""
        shared_weights = [
            weight for name, weight in self.network.named_parameters() if not name.startswith("visual.")
        ]
        return deepcopy(self.network, {id(weight): weight for weight in shared_weights})

    def build_spec(self) -> ModelSpec:
        """Return this model's identity, with the precision that suits this machine."""
        return ModelSpec(
            name=self.name,
            weights_digest=self.weights_digest,
            config=self.config,
            preprocessing=self.preprocessing,
            precision=self._auto_precision,
            revision=self.weights.revision,
        )

    def select_precision(self, stored: Precision) -> Precision:
        """Return `stored` if it is fp32 or is fast on this device, and otherwise the automatic precision."""
        is_usable = stored == "fp32" or self._list_fast_precisions()[stored]
        return stored if is_usable else self._auto_precision

    def _list_fast_precisions(self) -> dict[Precision, bool]:
        from ovda.encoders.image import supports_int8

        return {
            "int8": has_onednn(self.device) and supports_int8(self.network),
            "fp16": self.device.type != "cpu",
            "bf16": has_fast_bf16(self.device),
        }

    @cached_property
    def _auto_precision(self) -> Precision:
        """The first fast precision whose features match fp32's. Models differ in sensitivity to rounding."""
        candidates = self._list_fast_precisions()
        pixels = generate_calibration_images(VALIDATION_IMAGES, self.preprocessing.size)
        for precision in (precision for precision, is_fast in candidates.items() if is_fast):
            cosines = (self.get_image_tower(precision)(pixels) * self.get_image_tower("fp32")(pixels)).sum(1)
            if cosines.mean() >= MIN_COSINE_SIMILARITY:
                return precision
        return "fp32"


def load_encoder(name: str, device: torch.device, revision: str | None = None) -> Encoder:
    """Return the model with the canonical `name`, from memory if it was loaded recently."""
    weights = find_backend(name).locate_weights(name, revision)
    return _load_cached(name, device, weights.revision, weights.get_file_versions())


def load_pinned_encoder(spec: ModelSpec, device: torch.device) -> Encoder:
    """Return the model that `spec` describes, or raise `InputError` if its weights differ."""
    weights = find_backend(spec.name).locate_weights(spec.name, spec.revision)
    encoder = load_encoder(
        spec.name, device, spec.revision or find_cached_revision(weights, spec.weights_digest)
    )
    if encoder.weights_digest != spec.weights_digest:
        raise InputError(
            f"The weights of {spec.name} on this machine ({encoder.weights.files[0]}) are not the ones that "
            "were recorded. Restore them, or adapt again with a new --store."
        )
    return encoder


def unload_encoders() -> None:
    _load_cached.cache_clear()


@lru_cache(maxsize=MAX_LOADED_ENCODERS)
def _load_cached(
    name: str, device: torch.device, revision: str | None, file_versions: tuple[int, ...]
) -> Encoder:
    """`file_versions` only invalidates the cache when a file is edited."""
    return Encoder(name, find_backend(name).locate_weights(name, revision), device)
