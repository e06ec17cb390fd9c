"""RandAugment (arXiv 1909.13719) with a random generator that the caller seeds.

torchvision's and timm's versions use global state, which threads share and a resumed run cannot restore.
"""

import random
from collections.abc import Callable

from PIL import Image, ImageEnhance, ImageOps

OPERATIONS_PER_VIEW, OPERATION_PROBABILITY = 2, 0.5  # the defaults of timm, which MUST trains with
FILL_COLOR = (128, 128, 128)


def _apply_affine(
    image: Image.Image, shear_x: float = 0, translate_x: float = 0, shear_y: float = 0, translate_y: float = 0
) -> Image.Image:
    matrix = (1, shear_x, translate_x * image.width, shear_y, 1, translate_y * image.height)
    return image.transform(
        image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=FILL_COLOR
    )


# Each takes a strength from -1 to 1. The ranges are torchvision's.
OPERATIONS: tuple[Callable[[Image.Image, float], Image.Image], ...] = (
    lambda image, _: image,
    lambda image, _: ImageOps.autocontrast(image),
    lambda image, _: ImageOps.equalize(image),
    lambda image, strength: _apply_affine(image, shear_x=0.3 * strength),
    lambda image, strength: _apply_affine(image, shear_y=0.3 * strength),
    lambda image, strength: _apply_affine(image, translate_x=0.45 * strength),
    lambda image, strength: _apply_affine(image, translate_y=0.45 * strength),
    lambda image, strength: image.rotate(30 * strength, Image.Resampling.BILINEAR, fillcolor=FILL_COLOR),
    lambda image, strength: ImageEnhance.Brightness(image).enhance(1 + 0.9 * strength),
    lambda image, strength: ImageEnhance.Color(image).enhance(1 + 0.9 * strength),
    lambda image, strength: ImageEnhance.Contrast(image).enhance(1 + 0.9 * strength),
    lambda image, strength: ImageEnhance.Sharpness(image).enhance(1 + 0.9 * strength),
    lambda image, strength: ImageOps.posterize(image, 8 - round(4 * abs(strength))),
    lambda image, strength: ImageOps.solarize(image, round(255 * (1 - abs(strength)))),
)


def apply_rand_augment(image: Image.Image, magnitude: float, generator: random.Random) -> Image.Image:
    """`magnitude` is the fraction of each operation's range, from 0 to 1."""
    for operation in generator.choices(OPERATIONS, k=OPERATIONS_PER_VIEW):
        if generator.random() < OPERATION_PROBABILITY:
            image = operation(image, generator.choice((-magnitude, magnitude)))
    return image
