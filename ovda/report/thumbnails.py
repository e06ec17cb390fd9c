"""Creates the report's thumbnails, within a total size budget."""

from collections.abc import Collection

import polars as pl
from PIL import Image

from ovda.datasets.source import Source
from ovda.images.preprocessing import Bands
from ovda.io.parallel import map_ordered
from ovda.io.terminal import create_progress_bar, log_warning
from ovda.web.page import create_data_url
from ovda.web.previews import encode_preview, read_preview

# The longest side in pixels, and the byte budget for all thumbnails of that size.
LARGE_THUMBNAILS, SMALL_THUMBNAILS = (448, 4_500_000), (160, 9_000_000)


def create_thumbnails(
    source: Source, images: pl.DataFrame, large_digests: Collection[str], bands: Bands | None
) -> dict[str, str]:
    """Return a data URL by digest for each row of `images`, unless its file is missing or modified."""

    def create_thumbnail(row: tuple[str, ...]) -> tuple[str, str | None]:
        path, digest = row
        (side, byte_budget), count = (
            (LARGE_THUMBNAILS, len(large_digests))
            if digest in large_digests
            else (SMALL_THUMBNAILS, len(images) - len(large_digests))
        )
        if (image := read_preview(source, path, digest, side, bands)) is None:
            return digest, None
        return digest, create_data_url("image/webp", _encode_webp(image, byte_budget // count))

    urls, rows = {}, images.select("path", "digest").iter_rows()
    with create_progress_bar("thumbnails", len(images), "images") as progress_bar:
        for digest, url in map_ordered(create_thumbnail, rows, source.reader_count):
            if url:
                urls[digest] = url
            progress_bar.update()
    if missing_count := len(images) - len(urls):
        log_warning(
            f"{missing_count:,} images have no thumbnail: "
            f"their files in {source.location} were modified or removed after the run."
        )
    return urls


def _encode_webp(image: Image.Image, max_bytes: int) -> bytes:
    while (
        len(data := encode_preview(image, "WEBP", quality=65, method=2)) > max_bytes and min(image.size) >= 8
    ):
        image = image.resize([round(0.8 * side) for side in image.size])
    return data
