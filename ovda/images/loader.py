"""Decodes images in parallel: on threads or, for a GPU's throughput, in forked processes."""

import multiprocessing
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ovda.datasets.source import SourceFileChangedError
from ovda.images import decode
from ovda.images.transforms import DecodedViews
from ovda.io.parallel import map_ordered

DecodeResult = DecodedViews | decode.ImageDecodeError | SourceFileChangedError

MIN_VIEWS_TO_FORK = 1000  # fewer take less time than starting the processes
VIEWS_PER_CHUNK, PREFETCH_FACTOR = 32, 2


class ImageLoader(NamedTuple):
    worker_count: int
    use_processes: bool = False
    """Threads contend for the GIL beyond a few cores. Remote file systems are not fork-safe."""

    def map[T](
        self,
        load_views: Callable[[T], DecodedViews],
        images: Sequence[T],
        shape: tuple[int, ...],
        prefetch_count: int = 0,
    ) -> Iterator[DecodeResult]:
        """Yield each image's views or its error, in order.

        `shape` is the largest (views, H, W) of one image. Threads prefetch at least `prefetch_count` images.
        """
        load = partial(_load_or_return_error, load_views)
        chunk_size = max(1, VIEWS_PER_CHUNK // shape[0])
        shared_bytes = (self.worker_count * PREFETCH_FACTOR + 8) * chunk_size * 3 * int(np.prod(shape))
        if (
            self.use_processes
            and len(images) * shape[0] >= MIN_VIEWS_TO_FORK
            and _has_shared_memory(shared_bytes)
        ):
            return _map_in_processes(load, list(batched(images, chunk_size)), self.worker_count)
        return map_ordered(load, images, self.worker_count, prefetch_count)


def _load_or_return_error[T](load_views: Callable[[T], DecodedViews], image: T) -> DecodeResult:
    try:
        return load_views(image)
    except (decode.ImageDecodeError, SourceFileChangedError) as error:
        return error


def _has_shared_memory(byte_count: int) -> bool:
    """A container's /dev/shm is only 64 MB by default."""
    return sys.platform == "linux" and shutil.disk_usage("/dev/shm").free > 2 * byte_count


class _Chunk(NamedTuple):
    pixels: Tensor
    """All views in one block of shared memory."""
    outcomes: list[tuple[int, str | None] | decode.ImageDecodeError | SourceFileChangedError]
    """For each image, its view count and warning, or its error."""


class _ChunkDataset[T](Dataset[_Chunk | OSError]):
    def __init__(self, load: Callable[[T], DecodeResult], chunks: Sequence[Sequence[T]]) -> None:
        self.load, self.chunks = load, chunks

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, index: int) -> _Chunk | OSError:
        try:
            results = list(map(self.load, self.chunks[index]))
        except OSError as error:
            return error  # if raised, DataLoader would replace its errno and message with a traceback
        views = [view for result in results if isinstance(result, DecodedViews) for view in result.pixels]
        pixels = torch.empty(len(views), *(views[0].shape if views else ()), dtype=torch.uint8)
        if views:
            np.stack(views, out=pixels.share_memory_().numpy())
        return _Chunk(
            pixels,
            [
                (len(result.pixels), result.warning) if isinstance(result, DecodedViews) else result
                for result in results
            ],
        )


def _map_in_processes[T](
    load: Callable[[T], DecodeResult], chunks: Sequence[Sequence[T]], worker_count: int
) -> Iterator[DecodeResult]:
    context = multiprocessing.get_context("fork")
    lock = context.Lock()
    loader: DataLoader[Any] = DataLoader(
        _ChunkDataset(load, chunks),
        batch_size=None,
        num_workers=worker_count,
        collate_fn=lambda chunk: chunk,
        worker_init_fn=lambda _: setattr(decode, "large_image_lock", lock),
        multiprocessing_context=context,
        prefetch_factor=PREFETCH_FACTOR,
    )
    for chunk in loader:
        if isinstance(chunk, OSError):
            raise chunk
        views = iter(chunk.pixels.numpy())
        for outcome in chunk.outcomes:
            if isinstance(outcome, tuple):
                view_count, warning = outcome
                yield DecodedViews([next(views) for _ in range(view_count)], warning)
            else:
                yield outcome
