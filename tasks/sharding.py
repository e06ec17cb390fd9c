"""Spreads a step's encoding over a Ray cluster, as one task for each feature part."""

from ovda.io.terminal import create_progress_bar
from ovda.stages.encode_shard import EncodeShard
from ovda.tasks.cluster import open_ray_runner
from ovda.tasks.retries import create_retrying_task


def encode_part(shard: str) -> dict[str, str]:
    """`shard` is JSON, which Prefect passes on without searching it for futures."""
    return EncodeShard.model_validate_json(shard).encode()


def encode_on_ray(shard: EncodeShard) -> dict[str, str]:
    """Return, by digest, why a file could not be fetched."""
    parts, task = shard.split(), create_retrying_task(encode_part, "encode-part")
    fetch_errors: dict[str, str] = {}
    with (
        open_ray_runner(str(shard.hardware.ray), shard.hardware.device != "cpu") as runner,
        create_progress_bar(shard.title, len(parts), "parts") as bar,
    ):
        for future in [runner.submit(task, {"shard": part.model_dump_json()}) for part in parts]:
            fetch_errors |= future.result()
            bar.update()
    return fetch_errors
