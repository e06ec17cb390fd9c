"""fp32 linear layers on oneDNN. torch's default, MKL, runs at half the speed on AMD's AVX-512."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ovda.encoders.hardware import has_onednn

MIN_ROWS = 64  # fewer do not amortise oneDNN's reordering of the weights


class OneDnnLinear(TorchFunctionMode):
    """For inference only: the kernel has no gradient."""

    def __init__(self, min_rows: int = MIN_ROWS) -> None:
        super().__init__()
        self._min_rows = min_rows

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return (self._apply_linear if func is F.linear else func)(*args, **(kwargs or {}))

    def _apply_linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_fp32 = input.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if is_fp32 and has_onednn(input.device) and input.shape[:-1].numel() >= self._min_rows:
            return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")
        return F.linear(input, weight, bias)
