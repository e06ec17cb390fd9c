"""What a running stage gets besides its config: access to its inputs, the store and the hardware."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from ovda.datasets.image_reader import ImageReader
from ovda.encoders.settings import HardwareSettings
from ovda.stages.outputs import Input
from ovda.store.records import Artifact, FileRef
from ovda.store.store import Store

if TYPE_CHECKING:
    import torch

    from ovda.classifier.classifier import Classifier
    from ovda.stages.encode_shard import EncodeShard

type ArtifactsByStep = Mapping[str, Artifact]
type ShardRunner = Callable[[EncodeShard], dict[str, str]]


@dataclass(frozen=True)
class StageContext:
    """Nothing here is in the stage's key, so nothing here may change its result, except through `read`."""

    store: Store
    directory: str
    """The step's own, relative to the store."""
    upstream: ArtifactsByStep
    images: ImageReader
    hardware: HardwareSettings
    ignore_cache: bool
    """Whether `--refresh` names the stage, which then also ignores its finer caches and checkpoints."""
    run_shard: ShardRunner | None = None
    """Replaces encoding in this process."""

    @property
    def device(self) -> torch.device:
        from ovda.encoders.hardware import select_device

        return select_device(self.hardware.device)

    def read[T](self, reference: Input[T]) -> T:
        return reference.output.read(self.store, self.upstream[reference.step_name])

    def read_optional[T](self, reference: Input[T] | None) -> T | None:
        return None if reference is None else self.read(reference)

    def put_table(self, filename: str, table: pl.DataFrame) -> FileRef:
        return self.store.put_table(self.directory, filename, table)

    def put_classifier(self, filename: str, classifier: Classifier) -> FileRef:
        return self.store.put(self.directory, f"{filename}.safetensors", classifier.to_bytes())
