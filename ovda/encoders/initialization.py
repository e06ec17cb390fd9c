"""Skips the work that building a module and loading its checkpoint would waste."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

MIN_MAPPED_SIZE = 2**27  # values, of a file that may be edited; only a multilingual token table is this large


class SkipRandomInit(TorchFunctionMode):
    """Makes random initialisers no-ops: they take longer than reading the checkpoint.

    Parameters also keep the checkpoint's memory map instead of a copy, so only what is used is read.
    """

    def __init__(self, is_checkpoint_immutable: bool) -> None:
        super().__init__()
        self._min_mapped_size = 0 if is_checkpoint_immutable else MIN_MAPPED_SIZE

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func in (nn.init.normal_, nn.init.uniform_, nn.init.kaiming_uniform_):
            return kwargs["tensor"]
        if func in (Tensor.normal_, Tensor.uniform_):
            return args[0]
        if func is Tensor.copy_ and self._can_share_storage(*args[:2]):
            args[0].data = args[1]
            return args[0]
        return func(*args, **(kwargs or {}))

    def _can_share_storage(self, target: Tensor, source: Tensor) -> bool:
        return (
            isinstance(target, nn.Parameter)
            and (target.dtype, target.shape, target.stride()) == (source.dtype, source.shape, source.stride())
            and target.numel() >= self._min_mapped_size
        )
