"""Encodes previews of a run's images. They show the whole frame, and carry none of the file's metadata."""

from io import BytesIO

from PIL import Image

from ovda.classifier.serialization import read_header
from ovda.datasets.source import Source, SourceFileChangedError
from ovda.encoders.spec import ModelSpec
from ovda.images.decode import ImageDecodeError, decode_image
from ovda.images.preprocessing import Bands
from ovda.runs.results import Results


def read_model_spec(results: Results) -> ModelSpec:
    return read_header(results.store.read(results.get_artifact("encode-text").files["zero-shot"])).model


def read_preview(
    source: Source, path: str, digest: str, side: int, bands: Bands | None
) -> Image.Image | None:
    """Return the image within `side` pixels, or None if its file is missing or no longer has `digest`."""
    try:
        image = decode_image(source.read_verified(digest, [path]), side, bands)
    except SourceFileChangedError, ImageDecodeError:
        return None
    image.thumbnail((side, side))
    image.info.clear()
    return image


def encode_preview(image: Image.Image, image_format: str, **options: int) -> bytes:
    image.save(buffer := BytesIO(), image_format, **options)
    return buffer.getvalue()
