"""A trainable copy of an image encoder, with the class features as its head."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ovda.encoders.image import build_float_tower, get_pixel_statistics
from ovda.learners.self_training.data import EncoderTrainingData


class Student(nn.Module):
    """Stays in evaluation mode: batch norm keeps CLIP's statistics, so outputs do not depend on the batch."""

    def __init__(self, data: EncoderTrainingData, head: Tensor) -> None:
        super().__init__()
        encoder = data.encoder
        network = encoder.copy_image_encoder()
        self.visual = network.visual.requires_grad_()
        self.head = nn.Parameter(head.to(encoder.device, copy=True), requires_grad=False)
        self.logit_scale = encoder.logit_scale
        self.dtype = torch.bfloat16 if data.mixed_precision else torch.float32
        self._tower = build_float_tower(network, self.dtype, trainable=True)
        self._mean, self._std = get_pixel_statistics(encoder.preprocessing, encoder.device)

    def normalize_pixels(self, pixels: Tensor) -> Tensor:
        """Return standardised floats (B, 3, H, W) for uint8 `pixels` (B, H, W, 3)."""
        return (pixels.to(self.head.device).permute(0, 3, 1, 2) - self._mean) / self._std

    def encode_pixels(self, pixels: Tensor) -> Tensor:
        return F.normalize(self._tower(self.normalize_pixels(pixels)).float(), dim=1)

    def compute_logits(self, features: Tensor) -> Tensor:
        return self.logit_scale * features @ self.head.T

    def forward(self, pixels: Tensor, seeds: list[str]) -> tuple[Tensor, Tensor]:
        """Return the logits (B, C), and the self-supervised losses (B,), which are zero here."""
        logits = self.compute_logits(self.encode_pixels(pixels))
        return logits, logits.new_zeros(len(logits))
