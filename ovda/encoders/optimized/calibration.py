"""Synthetic calibration images, which keep quantised features independent of the user's images."""

import random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

CALIBRATION_IMAGES = range(8)


def generate_calibration_images(seeds: range, size: tuple[int, int]) -> Tensor:
    """Return one image for each of `seeds`, as uint8 (N, H, W, 3). `size` is (H, W)."""
    return torch.from_numpy(np.array([_draw_dead_leaves(seed).resize(size[::-1]) for seed in seeds]))


def _draw_dead_leaves(seed: int) -> Image.Image:
    """Return a sample of the dead leaves model, which approximates the statistics of natural images."""
    uniform = random.Random(seed).uniform
    base_color = [uniform(30, 225) for _ in range(3)]
    contrast = (35, 100, 200)[seed % 3]
    image = Image.new("RGB", (224, 224), "white" if seed % 4 == 0 else tuple(map(int, base_color)))
    draw = ImageDraw.Draw(image)
    for shape_index in range((6, 400, 40, 400, 40)[seed % 5]):
        radius, x, y = 120 / (1 + shape_index) ** 0.5, uniform(20, 204), uniform(20, 204)
        brightness = uniform(-contrast, contrast)
        color = [
            min(255, max(0, int(value + brightness + uniform(-contrast, contrast) / 3)))
            for value in base_color
        ]
        box = [x - uniform(0, radius), y - uniform(0, radius), x + uniform(0, radius), y + uniform(0, radius)]
        (draw.ellipse, draw.rectangle, draw.line)[shape_index % 3](box, fill=tuple(color))
    return image.filter(ImageFilter.GaussianBlur((0, 1, 3, 0, 1, 0, 3)[seed % 7]))
