"""A model's input format. Importing this module does not import torch."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

Bands = tuple[PositiveInt, PositiveInt, PositiveInt]
"""The 1-based raster bands that are shown as red, green and blue."""


class Preprocessing(BaseModel, frozen=True):
    size: tuple[int, int]
    """Height and width."""
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    interpolation: str = "bicubic"
    resize_mode: Literal["shortest", "longest", "squash"] = "shortest"
    fill_color: int = 0
    bands: Bands | None = Field(default=None, exclude_if=lambda bands: bands is None)
    """Not serialised when unset, which keeps the default cache key."""

    def with_whole_frame(self) -> Preprocessing:
        """Return a copy that pads with grey instead of cropping the centre."""
        is_cropping = self.resize_mode == "shortest"
        return self.model_copy(update={"resize_mode": "longest", "fill_color": 120}) if is_cropping else self
