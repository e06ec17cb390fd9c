"""Peak throughput: operations per second of a transformer's largest matmul, run in isolation."""

import time
from concurrent.futures import ThreadPoolExecutor

import torch

from ovda.encoders.hardware import select_device
from ovda.encoders.image import CPU_TOKENS_PER_BATCH, DTYPES
from ovda.encoders.optimized.int8 import IntegerMatmul
from ovda.encoders.optimized.onednn import OneDnnLinear

IN_FEATURES, OUT_FEATURES, DURATION_SECONDS = 768, 3072, 8
# Per image, in our towers' matmuls and convolutions. A multiply-add counts as two.
OPERATIONS_PER_IMAGE = {"ViT-B-32": 8.1e9, "ViT-B-16": 32.2e9, "RN50": 10.8e9, "facebook/dinov2-small": 6.1e9}


def measure_operation_rate(precision: str) -> float:
    """On a CPU, each thread runs a separate matmul, which is faster than parallelising one."""
    device, thread_count = select_device("auto"), torch.get_num_threads()
    worker_count = thread_count if device.type == "cpu" else 1
    with ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=[1]) as pool:
        rate = sum(pool.map(_measure_worker_rate, [precision] * worker_count, [device] * worker_count))
    torch.set_num_threads(thread_count)
    return rate


@torch.inference_mode()
def _measure_worker_rate(precision: str, device: torch.device) -> float:
    row_count = CPU_TOKENS_PER_BATCH if device.type == "cpu" else 2**16
    weight, x = (
        torch.randn(OUT_FEATURES, IN_FEATURES, device=device),
        torch.rand(row_count, IN_FEATURES, device=device),
    )
    if precision == "int8":
        matmul, quantized = (
            IntegerMatmul(weight.round(), torch.ones(OUT_FEATURES), 128, row_count),
            (255 * x).byte(),
        )
    else:
        weight, x = weight.to(DTYPES[precision]), x.to(DTYPES[precision])
    call_count, start = 0, time.monotonic()
    with OneDnnLinear():
        while time.monotonic() < start + DURATION_SECONDS:
            product = matmul(quantized) if precision == "int8" else torch.nn.functional.linear(x, weight)
            call_count += 1
            product[0, 0].item()  # waits for the device
    return 2 * row_count * IN_FEATURES * OUT_FEATURES * call_count / (time.monotonic() - start)
