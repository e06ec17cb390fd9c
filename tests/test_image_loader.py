"""`ImageLoader` with forked worker processes."""

import errno
import multiprocessing
import os
import sys

import numpy as np
import pytest

from ovda.datasets.source import SourceFileChangedError
from ovda.images.decode import ImageDecodeError
from ovda.images.loader import ImageLoader
from ovda.images.transforms import DecodedViews

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
IMAGE_INDEXES, SHAPE = range(600), (2, 4, 4)


def load_views(index):
    if 40 <= index < 80 or index == 599:
        raise (SourceFileChangedError if index % 2 else ImageDecodeError)(f"image {index}")
    pixels = np.random.default_rng(index).integers(256, size=(1 + index % 2, 4, 4, 3), dtype=np.uint8)
    return DecodedViews(list(pixels), "flat" if index == 3 else None)


def test_processes_and_threads_give_equal_results():
    thread_results, process_results = (
        [
            (np.array(result.pixels).tolist(), result.warning)
            if isinstance(result, DecodedViews)
            else repr(result)
            for result in results
        ]
        for results in (
            ImageLoader(2, use_processes).map(load_views, IMAGE_INDEXES, SHAPE)
            for use_processes in (False, True)
        )
    )
    assert thread_results == process_results
    assert thread_results[41] == "SourceFileChangedError('image 41')"


def test_os_error_in_a_worker_keeps_its_errno_and_message():
    def raise_io_error(index):
        raise OSError(errno.EIO, str(os.getpid()))

    with pytest.raises(OSError, match=r"^\[Errno 5\] \d+$") as raised:
        next(ImageLoader(2, use_processes=True).map(raise_io_error, IMAGE_INDEXES, SHAPE))
    assert raised.value.strerror != str(os.getpid())


def test_workers_exit_when_the_iterator_is_deleted():
    existing_processes = set(multiprocessing.active_children())
    stream = ImageLoader(2, use_processes=True).map(load_views, IMAGE_INDEXES, SHAPE)
    next(stream)
    workers = set(multiprocessing.active_children()) - existing_processes
    del stream
    assert len(workers) == 2
    assert not any(process.is_alive() for process in workers)
