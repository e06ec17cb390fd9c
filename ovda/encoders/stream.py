"""Runs an image tower over a stream of views, concurrently with their decoding."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ovda.encoders.hardware import map_on_cores
from ovda.errors import OvdaError
from ovda.images.preprocessing import Preprocessing
from ovda.images.transforms import Pixels

if TYPE_CHECKING:
    from ovda.encoders.image import ImageTower


def collate_views(views: Sequence[Pixels], preprocessing: Preprocessing, device: torch.device) -> Tensor:
    """Return `views` as uint8 (N, H, W, 3) on `device`.

    Pinned memory makes the copy to a GPU asynchronous.
    """
    is_pinned = device.type == "cuda"
    batch = torch.empty(len(views), *preprocessing.size, 3, dtype=torch.uint8, pin_memory=is_pinned)
    if views:
        np.stack(views, out=batch.numpy())
    return batch.to(device, non_blocking=is_pinned)


def encode_stream[T](
    tower: ImageTower, tagged_views: Iterable[tuple[T, Pixels]], batch_size: int | None = None
) -> Iterator[tuple[list[T], Tensor]]:
    """Yield the tags and features (B, D) of each batch, in order."""

    def encode_batch(batch: Sequence[tuple[T, Pixels]]) -> tuple[list[T], Tensor]:
        features = tower(collate_views([pixels for _, pixels in batch], tower.preprocessing, tower.device))
        if not features.isfinite().all():
            raise OvdaError("The image features are not finite. Try --set encode.precision=fp32.")
        return [tag for tag, _ in batch], features

    yield from map_on_cores(encode_batch, batched(tagged_views, batch_size or tower.batch_size), tower.device)
