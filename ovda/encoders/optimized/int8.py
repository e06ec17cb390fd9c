"""Linear layers with 8-bit weights and activations.

Weights have one scale per output channel. Activations are quantised dynamically per token, so nothing is
clipped and an image's features do not depend on its batch. Calibration only smooths the input channels
(SmoothQuant, arXiv 2211.10438) and corrects the bias.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ovda.encoders.hardware import has_onednn

# Adding 2**23 to a small positive float leaves it, rounded, in the low bits: a cast that vectorises.
ROUNDING_SHIFT = 2.0**23


def compute_weight_scales(weight: Tensor) -> Tensor:
    """Return the least scale per row at which each weight, and each adjacent pair's sum, fits 8 bits.

    Without VNNI, x86 adds adjacent products in 16 bits with saturation; 255 * 128 is within that range.
    """
    pair_sums = weight[:, 0::2] + weight[:, 1::2]
    return (torch.maximum(weight.abs().amax(1), pair_sums.abs().amax(1)) / 126).clamp(min=1e-12)


class IntegerMatmul:
    """Computes (input - zero_point) @ (weight * scale).T, with oneDNN if available and otherwise in fp32."""

    def __init__(self, weight: Tensor, scale: Tensor, zero_point: int, row_count: int) -> None:
        self.scale, self.zero_point = scale, zero_point
        self.uses_onednn = has_onednn(weight.device)
        if self.uses_onednn:
            self.weight = torch.ops.onednn.qlinear_prepack(
                weight.to(torch.int8), [row_count, weight.shape[1]]
            )
            self.weight_zero_points = torch.zeros(len(scale), dtype=torch.long)
        else:
            self.weight = weight * scale[:, None]

    def __call__(self, quantized_input: Tensor) -> Tensor:
        if not self.uses_onednn:
            return F.linear(quantized_input.float() - self.zero_point, self.weight)
        return torch.ops.onednn.qlinear_pointwise(
            quantized_input, 1.0, self.zero_point, self.weight, self.scale, self.weight_zero_points,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip


class Int8Linear:
    """A quantised linear layer on rows (T, D) to which the caller has applied `smooth`.

    A preceding layer norm can apply that affine map at no cost. `lower_bound` is the input's minimum, if it
    has one; it allows unsigned quantisation, which gains a bit of precision.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor, samples: Tensor, row_count: int, lower_bound: float | None = None
    ) -> None:
        mean = samples.mean(0)
        self.is_signed = lower_bound is None
        center = mean if lower_bound is None else torch.full_like(mean, lower_bound)
        channel_range = (samples - center).abs_().amax(0)
        # Clamped, so that a channel that is inactive in calibration does not dominate the token scale.
        channel_range = channel_range.clamp(min=float(channel_range.median()) / 2 + 1e-6)
        self.smoothing_scale = (weight.square().mean(0).sqrt().clamp(min=1e-8) / channel_range).sqrt()
        self.offset = -center * self.smoothing_scale

        smoothed = weight / self.smoothing_scale
        scale = compute_weight_scales(smoothed)
        quantized_weight = smoothed.div_(scale[:, None]).round_()
        # Bias correction: the mean input gives the exact output despite the rounded weights.
        self.bias = (
            bias + weight @ mean - scale * (quantized_weight @ (mean * self.smoothing_scale + self.offset))
        )
        self.matmul = IntegerMatmul(quantized_weight, scale, 128 if self.is_signed else 0, row_count)
        self.shift = torch.full_like(mean, ROUNDING_SHIFT + self.matmul.zero_point)

    def smooth(self, activations: Tensor) -> Tensor:
        """Return `activations * smoothing_scale + offset`, computed in place."""
        return torch.addcmul(self.offset, activations, self.smoothing_scale, out=activations)

    def __call__(self, smoothed: Tensor) -> Tensor:
        """Return the layer's output. Overwrites `smoothed`."""
        if self.is_signed:
            token_scale = smoothed.abs().amax(1, keepdim=True).clamp_(min=1e-12) / 127
        else:
            token_scale = smoothed.amax(1, keepdim=True).clamp_(min=1e-12) / 255
        torch.addcmul(self.shift, smoothed, 1 / token_scale, out=smoothed)
        product = self.matmul(smoothed.view(torch.int32).to(torch.uint8))
        return torch.addcmul(self.bias, product, token_scale, out=product)
