"""Device selection, and detection of the precisions that the hardware accelerates."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import torch

from ovda.errors import InputError
from ovda.io.parallel import map_ordered

MAX_WORKERS = 16  # more would contend for the GIL
CUDA_WORKERS = 2  # one collates its batch while the other computes


def select_device(requested: str) -> torch.device:
    """Return the device for `requested`, a value of the setting `encode.device`."""
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    local_gpu = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"  # torchrun sets LOCAL_RANK
    name = {"auto": local_gpu if torch.cuda.device_count() else available[0], "cuda": local_gpu}.get(
        requested, requested
    )
    if name not in available:
        raise InputError(f"encode.device is {name}, but this machine has only: {', '.join(available)}.")
    return torch.device(name)


def has_onednn(device: torch.device) -> bool:
    """Return whether oneDNN's x86 kernels, including int8, run on `device`."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and _has_cpu_feature("avx2")


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether `device` has native bf16. Emulated bf16 is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and (_has_cpu_feature("avx512_bf16") or _has_cpu_feature("amx_bf16"))


def _has_cpu_feature(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))


def map_on_cores[T, R](function: Callable[[T], R], batches: Iterable[T], device: torch.device) -> Iterator[R]:
    """Yield `function` of each batch, in order.

    On a CPU, each core takes whole batches, because cores that share a batch synchronise at every layer.
    """
    thread_count = torch.get_num_threads()
    threads_per_worker = math.ceil(thread_count / MAX_WORKERS)
    worker_count = {"cpu": thread_count // threads_per_worker, "cuda": CUDA_WORKERS, "mps": 1}[device.type]
    set_worker_threads = partial(torch.set_num_threads, threads_per_worker)
    try:
        yield from map_ordered(function, batches, worker_count, initializer=set_worker_threads)
    finally:
        torch.set_num_threads(thread_count)
