"""Decodes an image file's bytes to RGB, as an image viewer displays it."""

import threading
from contextlib import nullcontext, suppress
from io import BytesIO

import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from ovda.errors import OvdaError
from ovda.images.color import to_rgb
from ovda.images.preprocessing import Bands
from ovda.images.rasters import BAND_COUNT_KEY, find_raster_driver, read_raster
from ovda.io.limits import MAX_PIXELS

# Pillow supports more formats, some of which start other programs (EPS runs Ghostscript).
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")
LARGE_IMAGE_PIXELS, LARGE_RASTER_BYTES = 60_000_000, 100_000_000

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
large_image_lock = threading.Lock()  # decoding a large image takes gigabytes of memory


class ImageDecodeError(OvdaError):
    """The data is not a decodable image. The error is permanent, so it is not retried."""


def decode_image(data: bytes, min_side: int, bands: Bands | None = None) -> Image.Image:
    """Return the first frame in RGB. A large image is reduced, to no less than `min_side` pixels a side."""
    try:
        if driver := find_raster_driver(data, bands):
            return _decode_raster(data, driver, min_side, bands)
        image = Image.open(BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (min_side, min_side))
        with large_image_lock if image.width * image.height > LARGE_IMAGE_PIXELS else nullcontext():
            image.load()
            with suppress(Exception):  # corrupt metadata leaves the pixels intact
                ImageOps.exif_transpose(image, in_place=True)
            rgb_image = to_rgb(image, min_side)
            if rgb_image is not image:
                image.close()
            return rgb_image
    except UnidentifiedImageError as error:
        raise ImageDecodeError("not an image in a supported format" if data else "empty file") from error
    except Image.DecompressionBombError as error:
        raise ImageDecodeError(f"more than {MAX_PIXELS:,} pixels") from error
    except MemoryError:
        raise  # the file may be valid
    except Exception as error:  # Pillow's plugins raise many types on damaged data
        raise ImageDecodeError(str(error).strip() or type(error).__name__) from error


def is_raster(data: bytes) -> bool:
    """Return whether `RASTER_VERSION` applies to these bytes."""
    with suppress(Exception):  # `decode_image` reports a corrupt header
        return find_raster_driver(data) is not None
    return True


def _decode_raster(data: bytes, driver: str, min_side: int, bands: Bands | None) -> Image.Image:
    with large_image_lock if len(data) > LARGE_RASTER_BYTES else nullcontext():
        raster = read_raster(data, driver, min_side, bands)
    image = to_rgb(ImageOps.exif_transpose(raster), min_side)
    image.info[BAND_COUNT_KEY] = raster.info.get(BAND_COUNT_KEY)
    return image
