"""Prefect tasks on an existing Ray cluster. Ray runs a task again if its worker dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ovda.errors import InputError, TransientError


@contextmanager
def open_ray_runner(address: str, use_gpu: bool) -> Iterator[Any]:
    """Yield a task runner. With `use_gpu`, each task reserves a GPU if the cluster has any."""
    if not find_spec("prefect_ray"):
        raise InputError("Ray needs the package prefect-ray. Install ovda with its extra [ray].")
    import ray
    from prefect_ray.context import remote_options
    from prefect_ray.task_runners import RayTaskRunner

    try:
        # Given as RayTaskRunner's own `address`, "auto" could start a new cluster.
        with (
            RayTaskRunner(init_kwargs={"address": address, "log_to_driver": False}) as runner,
            remote_options(num_gpus=int(use_gpu and "GPU" in ray.cluster_resources())),
        ):
            yield runner
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise TransientError(f"The Ray cluster {address} failed: {error}") from error
