"""Reads rasters with GDAL: files whose depth, bands or compression Pillow would misread or reject."""

import math
import re
import warnings
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from ovda.images.preprocessing import Bands
from ovda.images.stretch import stretch_to_uint8
from ovda.io.limits import MAX_PIXELS

BAND_COUNT_KEY = "unassigned_band_count"
"""In `Image.info`: the file's band count, if neither the file nor `bands` says which bands to show."""

PNG_SIGNATURE, PNG_BIT_DEPTH_OFFSET = b"\x89PNG\r\n\x1a\n", 24
PNM_HEADER = re.compile(rb"P[56](?:(?:\s|#[^\n]*\n)++(\d{1,9})){3}")  # the last number is the maximum value
MIN_IS_WHITE, MIN_IS_BLACK, RGB = range(3)  # TIFF's photometric interpretations
GDAL_ONLY_COMPRESSIONS = (34887, 50001)  # LERC and WebP
COLOR_NAMES = ("red", "green", "blue")
SENTINEL_2_COLOR_BANDS = {
    "b4": "red",
    "b04": "red",
    "b3": "green",
    "b03": "green",
    "b2": "blue",
    "b02": "blue",
}
SENTINEL_2_ONLY_BAND = "b8a"
MAX_READ_PIXELS = 2**24
MAX_SAMPLES = 16 * MAX_PIXELS

warnings.filterwarnings("ignore", "Dataset has no geotransform")  # `catch_warnings` is not thread-safe


def find_raster_driver(data: bytes, bands: Bands | None = None) -> str | None:
    """Return the GDAL driver for a raster, or None for an ordinary image. Only the header is parsed."""
    if data.startswith(PNG_SIGNATURE):
        return "PNG" if data[PNG_BIT_DEPTH_OFFSET : PNG_BIT_DEPTH_OFFSET + 1] == b"\x10" else None
    if header := PNM_HEADER.match(data):
        return "PNM" if int(header[1]) > 255 else None
    tags = _read_tiff_tags(data)
    photometric = tags.get(Tag.PhotometricInterpretation, MIN_IS_BLACK)
    if tags.get(Tag.Compression) in GDAL_ONLY_COMPRESSIONS:
        return "GTiff"
    if not tags or photometric not in (MIN_IS_WHITE, MIN_IS_BLACK, RGB):
        return None
    has_alpha = tags.get(Tag.ExtraSamples) in ((1,), (2,)) and not bands
    is_deep = max(tags.get(Tag.BitsPerSample, (1,))) > 8 or max(tags.get(Tag.SampleFormat, (1,))) > 1
    has_extra_bands = tags.get(Tag.SamplesPerPixel, 1) > (3 if photometric == RGB else 1) + has_alpha
    return "GTiff" if is_deep or has_extra_bands else None


def read_raster(data: bytes, driver: str, min_side: int, bands: Bands | None) -> Image.Image:
    """Return an 8-bit image. A large raster is subsampled, to no less than four times `min_side`."""
    import rasterio

    tags = _read_png_tags(data) if driver == "PNG" else _read_tiff_tags(data)
    try:
        with rasterio.MemoryFile(data) as file, file.open(driver=driver) as dataset:
            return _render_dataset(dataset, min_side, bands, tags)
    except rasterio.RasterioIOError as error:  # its message names a temporary in-memory file
        raise ValueError("a damaged or truncated raster") from error


def _render_dataset(dataset: Any, min_side: int, bands: Bands | None, tags: dict[int, Any]) -> Image.Image:
    pixel_count = dataset.width * dataset.height
    if pixel_count > MAX_PIXELS:
        raise Image.DecompressionBombError
    if pixel_count * dataset.count > MAX_SAMPLES:
        raise ValueError(f"more than {MAX_SAMPLES:,} values in its {dataset.count:,} bands")
    stride = max(min(dataset.shape) // (4 * min_side), math.ceil(math.sqrt(pixel_count / MAX_READ_PIXELS)))
    shape = tuple(math.ceil(side / stride) for side in dataset.shape)

    roles = [role.name for role in dataset.colorinterp]
    alpha_index = roles.index("alpha") + 1 if "alpha" in roles and not (bands and dataset.count > 3) else None
    indexes = _select_bands(dataset, bands, has_alpha=bool(alpha_index))
    first_bands = [1, 2, 3] if dataset.count >= 3 else [1]
    values = dataset.read(indexes or first_bands, out_shape=shape)
    values = np.abs(values) if np.iscomplexobj(values) else values  # radar amplitude
    values = np.ma.masked_array(values, False if dataset.nodata is None else values == dataset.nodata)
    alpha = dataset.read(alpha_index, out_shape=shape) if alpha_index else None
    if alpha is not None:
        values[:, alpha == 0] = np.ma.masked

    values = values.transpose(1, 2, 0)
    levels = values.filled(0) if values.dtype == np.uint8 else stretch_to_uint8(values)
    if tags.get(Tag.PhotometricInterpretation) == MIN_IS_WHITE:
        levels = 255 - levels
    image = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
    if alpha is not None and alpha.max() > 0:
        image.putalpha(Image.fromarray((alpha / alpha.max() * 255).clip(0).round().astype(np.uint8)))
    image.getexif()[Tag.Orientation] = tags.get(Tag.Orientation, 1)
    image.info["icc_profile"] = tags.get(Tag.InterColorProfile)
    if indexes is None:
        image.info[BAND_COUNT_KEY] = dataset.count
    return image


def _select_bands(dataset: Any, bands: Bands | None, has_alpha: bool) -> list[int] | None:
    """Return the 1-based indexes of the grey band or of red, green and blue; None if they are unknown."""
    if bands and max(bands) <= dataset.count:
        return list(bands)
    if bands and dataset.count > 3:
        raise ValueError(f"encode.bands names band {max(bands)}, but the file has {dataset.count} bands")
    descriptions = [(description or "").lower() for description in dataset.descriptions]
    if SENTINEL_2_ONLY_BAND in descriptions:  # other satellites number their bands differently
        descriptions = [SENTINEL_2_COLOR_BANDS.get(name, name) for name in descriptions]
    for names in (descriptions, [role.name for role in dataset.colorinterp]):
        if set(COLOR_NAMES) <= set(names):
            return [names.index(color) + 1 for color in COLOR_NAMES]
    return {1: [1], 3: [1, 2, 3]}.get(dataset.count - has_alpha)


def _read_png_tags(data: bytes) -> dict[int, Any]:
    """Return the metadata before a PNG's pixel data, under TIFF's tag numbers."""
    info, exif = Image.open(BytesIO(data), formats=["PNG"]).info, Image.Exif()
    with suppress(Exception):  # damaged metadata leaves the pixels intact
        exif.load(info.get("exif", b""))
    return {Tag.Orientation: exif.get(Tag.Orientation, 1), Tag.InterColorProfile: info.get("icc_profile")}


def _read_tiff_tags(data: bytes) -> dict[int, Any]:
    """Return the tags of a TIFF's first page, or nothing for any other data."""
    if data[:4] not in TiffImagePlugin.PREFIXES:
        return {}
    header_size = 16 if 43 in data[2:4] else 8  # BigTIFF has version 43
    stream = BytesIO(data)
    directory = TiffImagePlugin.ImageFileDirectory_v2(data[:header_size])
    stream.seek(directory.next)
    directory.load(stream)
    return dict(directory)
