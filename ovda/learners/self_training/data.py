"""The values that pass between the encoder trainer and its algorithms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ovda.images.preprocessing import Preprocessing
from ovda.store.checkpoints import Checkpoints

if TYPE_CHECKING:
    from torch import Tensor

    from ovda.classifier.scores import Scorer
    from ovda.encoders.encoder import Encoder
    from ovda.images.loader import ImageLoader


@dataclass(frozen=True)
class EncoderTrainingData:
    """N distinct images, sorted by digest, and C classes."""

    digests: list[str]
    read_image: Callable[[str], bytes]
    features: Tensor
    """(N, D) features of the plain views, from the encoder before training."""
    initial_labels: Tensor
    """(N,) class indexes: the predictions of `prompt_scorer`, or the user's corrections."""
    template_embeddings: Tensor
    """(C, D) class features from the templates alone."""
    prompt_scorer: Scorer
    """The zero-shot scorer from all prompts, fused."""
    encoder: Encoder
    seed: int
    mixed_precision: bool
    loader: ImageLoader
    checkpoints: Checkpoints
    preprocessing: Preprocessing | None = None
    """Overrides `encoder.preprocessing`."""
    is_corrected: Tensor | None = None
    """(N,) mask of the `initial_labels` that are the user's corrections."""


class Labels(NamedTuple):
    classes: Tensor
    confidence: Tensor
    selected: Tensor
    """A mask of the images that contribute to the label loss."""

    @classmethod
    def from_classes(cls, classes: Tensor, probabilities: Tensor) -> Labels:
        """Select every image, with its class's entry in `probabilities` (N, C) as its confidence."""
        return cls(classes, probabilities.gather(1, classes[:, None])[:, 0], classes >= 0)


class Batch(NamedTuple):
    image_indexes: Tensor
    """(B,) indexes of the global batch's images, the same in every process."""
    shard: slice
    """This process's rows of `image_indexes`."""
    views: Tensor
    """uint8 (shard size, view kinds, H, W, 3), on the encoder's device."""
    seeds: list[str]
    """This epoch's seed for each image of the shard."""
