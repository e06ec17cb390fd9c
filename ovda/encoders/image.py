"""The image tower of any open_clip model, with the fastest implementation for its architecture."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from open_clip.modified_resnet import ModifiedResNet
from torch import Tensor
from torch.nn import functional as F

from ovda.encoders.hardware import has_fast_bf16
from ovda.encoders.optimized.calibration import CALIBRATION_IMAGES, generate_calibration_images
from ovda.encoders.optimized.onednn import OneDnnLinear
from ovda.encoders.optimized.resnet import FastResNet
from ovda.encoders.optimized.vit import build_fast_vit, is_plain_vit
from ovda.encoders.optimized.vit_int8 import Int8ViT
from ovda.encoders.optimized.vit_parts import split_vit
from ovda.encoders.spec import Precision
from ovda.errors import InputError
from ovda.images.preprocessing import Preprocessing

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# On a CPU, a batch whose activations fit the cache is faster than a larger one.
CPU_TOKENS_PER_BATCH = 400
CPU_BATCH_SIZE, ACCELERATOR_BATCH_SIZE = 2, 256  # the latter at 224 px, and less for larger images


def supports_int8(model: Any) -> bool:
    parts = split_vit(model.visual)
    return parts is not None and parts.patch_embedding.weight[0].numel() % 2 == 0


class ImageTower:
    """Maps uint8 images (B, H, W, 3) to unit-length fp32 features (B, D) on the CPU. Thread-safe."""

    @torch.inference_mode()
    def __init__(self, model: Any, preprocessing: Preprocessing, precision: Precision) -> None:
        self.device: torch.device = next(model.parameters()).device
        self.preprocessing = preprocessing
        self.batch_size = _select_batch_size(model.visual, preprocessing, self.device)
        mean, std = get_pixel_statistics(preprocessing, self.device)
        self._forward: Callable[[Tensor], Tensor]
        if precision != "int8":
            # A store created on a GPU keeps its cache key on a CPU, where fp32 is faster than emulation.
            is_emulated = self.device.type == "cpu" and not (
                precision == "bf16" and has_fast_bf16(self.device)
            )
            tower = build_float_tower(model, torch.float32 if is_emulated else DTYPES[precision])

            def forward(pixels: Tensor) -> Tensor:
                with OneDnnLinear():
                    return tower((pixels - mean) / std)

            self._forward = forward
        elif supports_int8(model) and (parts := split_vit(model.visual)):
            calibration = self._to_device(generate_calibration_images(CALIBRATION_IMAGES, preprocessing.size))
            self._forward = Int8ViT(parts, mean, std, calibration, self.batch_size)
        else:
            raise InputError("encode.precision=int8 needs a standard ViT. Use auto, fp32, bf16 or fp16.")

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> Tensor:
        return F.normalize(self._forward(self._to_device(pixels)).float(), dim=1).cpu()

    def _to_device(self, pixels: Tensor) -> Tensor:
        return pixels.to(self.device).permute(0, 3, 1, 2)


def get_pixel_statistics(preprocessing: Preprocessing, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the mean and standard deviation (3, 1, 1) that normalise pixels in 0..255."""
    mean, std = 255 * torch.tensor([preprocessing.mean, preprocessing.std], device=device).view(2, 3, 1, 1)
    return mean, std


def build_float_tower(model: Any, dtype: torch.dtype, trainable: bool = False) -> Callable[[Tensor], Tensor]:
    """Return a function from normalised images (B, 3, H, W) to embeddings (B, D).

    If `trainable`, it reads the current weights of `model` and is differentiable.
    """
    if is_plain_vit(model.visual):
        return build_fast_vit(model.visual, dtype)
    if type(model.visual) is ModifiedResNet:
        return FastResNet(model.visual, dtype, trainable)
    return partial(_encode_with_open_clip, model, dtype)


def _encode_with_open_clip(model: Any, dtype: torch.dtype, images: Tensor) -> Tensor:
    with torch.autocast(images.device.type, dtype, enabled=dtype != torch.float32):
        return model.encode_image(images)


def _select_batch_size(visual: Any, preprocessing: Preprocessing, device: torch.device) -> int:
    if device.type != "cpu":
        return ACCELERATOR_BATCH_SIZE * 224**2 // max(224, *preprocessing.size) ** 2
    if parts := split_vit(visual):
        return max(1, CPU_TOKENS_PER_BATCH // parts.token_count)
    return CPU_BATCH_SIZE
