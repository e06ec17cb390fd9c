"""The protocol that each model family implements, and the registry of those backends.

A backend's module imports torch only inside its methods, so that model names are checked without it.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ovda.errors import InputError
from ovda.images.preprocessing import Preprocessing

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch import Tensor, nn

    from ovda.encoders.weights import Weights

BACKENDS = [
    "ovda.encoders.backends.open_clip:OpenClipBackend",
    "ovda.encoders.backends.dinov2:Dinov2Backend",
]
"""The first that accepts a model name loads it."""


class Network(NamedTuple):
    module: nn.Module
    """Has open_clip's interface: `visual` and `encode_image`, and with a text tower, `encode_text`."""
    preprocessing: Preprocessing
    config: dict[str, Any]
    """The architecture, with at least `embed_dim`. It is part of the features' cache key."""
    load_tokenizer: Callable[[], Callable[[list[str]], Tensor]] | None = None


class EncoderBackend(Protocol):
    has_text_tower: bool
    """Whether its models serve `--model` and `--teacher`; otherwise they serve `encode.vision`."""

    def resolve_name(self, raw_name: str, base_directory: str) -> str | None:
        """Return the canonical form of `raw_name`, or None if it names no model of this backend."""

    def locate_weights(self, name: str, revision: str | None) -> Weights:
        """Return the model's local files, downloading them if necessary. `revision` is a hub commit."""

    def build_network(self, name: str, weights: Weights) -> Network: ...


def list_backends() -> list[EncoderBackend]:
    return [resolve_name(path)() for path in BACKENDS]


def find_backend(name: str) -> EncoderBackend:
    """Return the backend for the canonical model name `name`."""
    for backend in list_backends():
        if backend.resolve_name(name, "/"):
            return backend
    raise InputError(f"Cannot find the model {name}. If it is a directory, restore it with its config file.")
