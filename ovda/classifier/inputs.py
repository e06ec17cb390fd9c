"""Turns what a caller passes to a classifier into single images, and those into the model's views."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from ovda.datasets.archives import is_archive
from ovda.datasets.file_types import is_image_name
from ovda.datasets.omissions import format_omissions
from ovda.datasets.source import Source
from ovda.errors import InputError
from ovda.images.color import to_rgb
from ovda.images.decode import ImageDecodeError
from ovda.images.preprocessing import Preprocessing
from ovda.images.transforms import DecodedViews, compute_decode_size, create_plain_view, decode_views
from ovda.io.filesystems import open_location, read_user_file, resolve_location
from ovda.io.limits import MAX_IMAGE_BYTES
from ovda.io.remote import is_http_url
from ovda.io.terminal import log_warning

ImageLike = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any] | Tensor


def iter_images(images: ImageLike | Iterable[ImageLike]) -> Iterator[ImageLike]:
    """Yield single images: a directory or archive yields its files' locations, and a batch its rows."""
    is_single = isinstance(images, str | os.PathLike | bytes | Image.Image) or _is_pixel_array(images)
    for image in [images] if is_single else images:  # type: ignore[union-attr]
        if isinstance(image, str | os.PathLike):
            yield from _expand_location(image)
        elif isinstance(image, bytes | Image.Image):
            yield image
        elif isinstance(image, np.ndarray | Tensor):
            yield from image if image.ndim == 4 else [image]
        else:
            raise InputError(f"{image!r:.80} is not an image. Give a path, bytes, a PIL image or an array.")


def get_image_path(image: ImageLike) -> str | None:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def create_plain_views(image: ImageLike, preprocessings: list[Preprocessing]) -> list[DecodedViews]:
    if isinstance(image, np.ndarray | Tensor):
        image = _convert_array(image)
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        return [
            DecodedViews(
                [create_plain_view(to_rgb(upright, compute_decode_size(preprocessing)), preprocessing)]
            )
            for preprocessing in preprocessings
        ]
    try:
        data = (
            image
            if isinstance(image, bytes)
            else read_user_file(resolve_location(os.fspath(image)), "image", MAX_IMAGE_BYTES)
        )
    except InputError as error:  # such as a broken link, which must not abort the other images
        raise ImageDecodeError(str(error).partition(". ")[0]) from error
    return [decode_views(data, "", [0], preprocessing) for preprocessing in preprocessings]


def _is_pixel_array(images: object) -> bool:
    """A one-dimensional array is a column of paths or of images."""
    return isinstance(images, np.ndarray | Tensor) and images.ndim != 1


def _expand_location(image: str | os.PathLike[str]) -> list[str | os.PathLike[str]]:
    if is_image_name(os.fspath(image)):  # spares a request for each remote file
        return [image]
    fs, path = open_location(location := resolve_location(os.fspath(image)))
    if not (is_archive(location) or (not is_http_url(location) and fs.isdir(path))):
        return [image]
    source = Source(location)
    files = source.list_images()
    for message in format_omissions(source.omitted):
        log_warning(message)
    return [source.get_location(file.path) for file in files]


def _convert_array(array: NDArray[Any] | Tensor) -> Image.Image:
    """Other types and layouts are refused: their value range or axis order would be a guess."""
    pixels = array.numpy(force=True) if isinstance(array, Tensor) else array
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if (
        pixels.dtype != np.uint8
        or not pixels.size
        or pixels.ndim < 2
        or pixels.shape[2:] not in [(), (3,), (4,)]
    ):
        raise InputError(
            f"Cannot read an array of shape {pixels.shape} and type {pixels.dtype} as an image. Give uint8 "
            "pixels as (height, width) or (height, width, channels), or a batch of the latter."
        )
    return Image.fromarray(pixels)
