"""Converts an image to a model's input: the plain view, and seeded augmented views."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ovda.images.decode import decode_image
from ovda.images.decode_warnings import find_decode_warning
from ovda.images.preprocessing import Preprocessing
from ovda.images.randaugment import apply_rand_augment

Pixels = NDArray[np.uint8]
"""Height x width x RGB."""

# The random resized crop of CoOp and UPL.
CROP_AREA = (0.08, 1.0)
CROP_ASPECT = (3 / 4, 4 / 3)
STRONG_CROP_AREA = (0.3, 1.0)  # from MUST; PEST specifies none


class DecodedViews(NamedTuple):
    pixels: list[Pixels]
    warning: str | None = None


def decode_views(
    data: bytes, digest: str, view_indexes: list[int], preprocessing: Preprocessing
) -> DecodedViews:
    """Return the requested views of one image file. View 0 is the plain one; the others are augmented."""
    image = decode_image(
        data, compute_decode_size(preprocessing, augmented=any(view_indexes)), preprocessing.bands
    )
    views = [
        create_augmented_view(image, preprocessing, f"{digest}/{index}")
        if index
        else create_plain_view(image, preprocessing)
        for index in view_indexes
    ]
    return DecodedViews(views, find_decode_warning(image))


def compute_decode_size(preprocessing: Preprocessing, augmented: bool = False) -> int:
    """Return the least side length to decode at.

    The margin leaves the final resize to the model's filter, and is larger for random crops.
    """
    return round(max(preprocessing.size) * (4 if augmented else 1.5))


def create_plain_view(image: Image.Image, preprocessing: Preprocessing) -> Pixels:
    """Return `image` after open_clip's test-time resize and crop."""
    height, width = preprocessing.size
    resample = _get_resampling_filter(preprocessing)
    if preprocessing.resize_mode == "squash":
        return np.asarray(image.resize((width, height), resample))
    if preprocessing.resize_mode == "longest":
        scale = min(width / image.width, height / image.height)
        resized = image.resize([max(1, round(side * scale)) for side in image.size], resample)
        canvas = Image.new("RGB", (width, height), (preprocessing.fill_color,) * 3)
        canvas.paste(resized, ((width - resized.width) // 2, (height - resized.height) // 2))
        return np.asarray(canvas)
    # Only the cropped region is resized, so the cost does not depend on the aspect ratio.
    full_width = max(width, height * image.width // image.height)
    full_height = max(height, width * image.height // image.width)
    left, top = round((full_width - width) / 2), round((full_height - height) / 2)
    box = (
        left * image.width / full_width,
        top * image.height / full_height,
        (left + width) * image.width / full_width,
        (top + height) * image.height / full_height,
    )
    return np.asarray(image.resize((width, height), resample, box))


def create_augmented_view(image: Image.Image, preprocessing: Preprocessing, seed: str) -> Pixels:
    """Return a random resized crop, flipped horizontally with probability 0.5."""
    return np.asarray(_crop_and_flip(image, preprocessing, CROP_AREA, random.Random(seed)))


def create_strong_view(
    image: Image.Image, preprocessing: Preprocessing, seed: str, magnitude: float
) -> Pixels:
    """Return a random crop within `STRONG_CROP_AREA`, randomly flipped, after RandAugment."""
    generator = random.Random(seed)
    view = _crop_and_flip(image, preprocessing, STRONG_CROP_AREA, generator)
    return np.asarray(apply_rand_augment(view, magnitude, generator))


def create_weak_view(image: Image.Image, preprocessing: Preprocessing, seed: str) -> Pixels:
    """Return a crop of the centre crop's size, at a random offset."""
    if preprocessing.resize_mode != "shortest":
        return create_plain_view(image, preprocessing)
    offset = random.Random(seed).random()
    return np.asarray(
        ImageOps.fit(
            image, preprocessing.size[::-1], _get_resampling_filter(preprocessing), centering=(offset, offset)
        )
    )


def _crop_and_flip(
    image: Image.Image,
    preprocessing: Preprocessing,
    area_range: tuple[float, float],
    generator: random.Random,
) -> Image.Image:
    crop = image.crop(_sample_crop_box(image.width, image.height, area_range, generator))
    view = crop.resize(preprocessing.size[::-1], _get_resampling_filter(preprocessing))
    return ImageOps.mirror(view) if generator.random() < 0.5 else view


def _sample_crop_box(
    width: int, height: int, area_range: tuple[float, float], generator: random.Random
) -> tuple[int, int, int, int]:
    for _ in range(10):
        area = width * height * generator.uniform(*area_range)
        aspect = math.exp(generator.uniform(*map(math.log, CROP_ASPECT)))
        crop_width, crop_height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < crop_width <= width and 0 < crop_height <= height:
            break
    else:
        crop_width = crop_height = min(width, height)
    left = int(generator.random() * (width - crop_width + 1))
    top = int(generator.random() * (height - crop_height + 1))
    return left, top, left + crop_width, top + crop_height


def _get_resampling_filter(preprocessing: Preprocessing) -> Image.Resampling:
    is_bilinear = preprocessing.interpolation == "bilinear"
    return Image.Resampling.BILINEAR if is_bilinear else Image.Resampling.BICUBIC
