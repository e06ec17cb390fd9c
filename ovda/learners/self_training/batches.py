"""The batches of an epoch. Order and views depend only on the seed, so training can resume at any step."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from ovda.encoders.stream import collate_views
from ovda.errors import OvdaError
from ovda.images.decode import decode_image
from ovda.images.transforms import (
    DecodedViews,
    Pixels,
    create_plain_view,
    create_strong_view,
    create_weak_view,
)
from ovda.learners.seeds import create_generator
from ovda.learners.self_training.data import Batch, EncoderTrainingData
from ovda.learners.self_training.distributed import ProcessGroup


def shuffle_batches(image_indexes: Tensor, max_size: int, seed: int, epoch: int) -> list[Tensor]:
    """Return all `image_indexes`, shuffled, in batches whose sizes differ by at most 1."""
    order = image_indexes[torch.randperm(len(image_indexes), generator=create_generator(seed, epoch))]
    return list(order.tensor_split(math.ceil(len(order) / max_size)))


def load_batches(
    data: EncoderTrainingData,
    process_group: ProcessGroup,
    batches: Sequence[Tensor],
    view_kinds: Sequence[str],
    epoch: int,
    magnitude: float,
) -> Iterator[Batch]:
    """Yield each batch with the views of this process's shard, while the loader prefetches the next.

    `magnitude` is that of RandAugment in the strong views.
    """
    augmentations: dict[str, Callable[..., Pixels]] = {
        "weak": create_weak_view,
        "strong": partial(create_strong_view, magnitude=magnitude),
    }
    preprocessing = data.preprocessing or data.encoder.preprocessing

    def get_seed(image_index: int) -> str:
        return f"{data.seed}/{epoch}/{data.digests[image_index]}"

    def create_views(image_index: int) -> DecodedViews:
        content = data.read_image(data.digests[image_index])
        image = decode_image(content, 2 * max(preprocessing.size), preprocessing.bands)
        pixels = [
            create_plain_view(image, preprocessing)
            if kind == "plain"
            else augmentations[kind](image, preprocessing, f"{get_seed(image_index)}/{view_index}")
            for view_index, kind in enumerate(view_kinds)
        ]
        return DecodedViews(pixels)

    local_indexes = [
        index for batch in batches for index in batch[process_group.get_shard(len(batch))].tolist()
    ]
    shape = (len(view_kinds), *preprocessing.size)
    prefetch_count = max(map(len, batches), default=0) // process_group.size
    results = data.loader.map(create_views, local_indexes, shape, prefetch_count)
    for batch in batches:
        shard = process_group.get_shard(len(batch))
        image_indexes, views = batch[shard].tolist(), []
        for index, result in zip(image_indexes, islice(results, len(image_indexes)), strict=True):
            if not isinstance(result, DecodedViews):
                raise OvdaError(
                    f"Cannot read the image with digest {data.digests[index]} in epoch {max(epoch, 0) + 1}: "
                    "its file is missing or was modified. Rerun the command to re-index the source."
                )
            views += result.pixels
        pixels = collate_views(views, preprocessing, data.encoder.device).view(len(image_indexes), *shape, 3)
        yield Batch(batch, shard, pixels, list(map(get_seed, image_indexes)))
