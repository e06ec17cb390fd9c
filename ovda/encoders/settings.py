"""The `encode` section of the settings."""

import os
import sys
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from ovda.config import BaseConfig
from ovda.encoders.spec import Precision
from ovda.images.preprocessing import Bands

MAX_WORKERS = 32


def _split_commas(value: object) -> object:
    return value.strip("[]() ").split(",") if isinstance(value, str) else value


class HardwareSettings(BaseConfig):
    """The `encode` settings that affect speed only, and so are in no cache key."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    """`auto`, `cpu`, `cuda`, `cuda:N` or `mps`. Training uses it too."""
    batch_size: PositiveInt | None = None
    """The number of images in a batch. By default it depends on the device."""
    workers: PositiveInt | None = None
    """The number of threads or processes that read and decode. By default, one for each core."""
    part_size: PositiveInt = 2048
    """The maximum number of rows in a feature part."""
    ray: str | None = None
    """The address of a Ray cluster that encodes the parts."""

    @property
    def worker_count(self) -> int:
        return self.workers or min(_count_usable_cores(), MAX_WORKERS)


class EncodeSettings(HardwareSettings):
    precision: Literal["auto", Precision] = "auto"
    """The image encoder's arithmetic. `auto` takes the first fast one whose features match fp32's."""
    frame: Literal["centre", "whole"] = "centre"
    """`centre` keeps the model's own crop or resize. `whole` pads each image to a square."""
    bands: Annotated[Bands | None, BeforeValidator(_split_commas)] = None
    """Three band numbers, such as `4,3,2`, that a raster shows as red, green and blue."""
    vision: str = "facebook/dinov2-small"
    """The vision-only model, or `none`."""

    @property
    def hardware(self) -> HardwareSettings:
        return HardwareSettings(**self.model_dump(include=set(HardwareSettings.model_fields)))


def _count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
