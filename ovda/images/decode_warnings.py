"""Warnings about images that decode, but whose content is probably lost in the conversion to RGB."""

from collections import defaultdict
from collections.abc import Iterable

from PIL import Image, ImageStat

from ovda.errors import format_truncated_list
from ovda.images.rasters import BAND_COUNT_KEY

MAX_FLAT_STD = 1.0  # of 255
SAMPLE_SIZE = (64, 64)


def find_decode_warning(image: Image.Image) -> str | None:
    """Return a phrase that completes "N images ...", or None. `image` is the decoder's RGB output."""
    if band_count := image.info.get(BAND_COUNT_KEY):
        return (
            f"have {band_count} bands with no colour assignment, so the model sees the first "
            f"{'three' if band_count >= 3 else 'one'}; --set encode.bands=R,G,B selects others by number"
        )
    if max(ImageStat.Stat(image.resize(SAMPLE_SIZE, Image.Resampling.NEAREST)).stddev) < MAX_FLAT_STD:
        return "are nearly flat, so the model sees a single colour"
    return None


def format_decode_warnings(warnings: Iterable[tuple[str, str]]) -> str:
    """Return one sentence for each distinct warning among the (path, warning) pairs."""
    paths_by_warning = defaultdict(list)
    for path, warning in warnings:
        paths_by_warning[warning].append(path)
    return " ".join(
        f"{len(paths):,} images ({format_truncated_list(paths, 2)}) {warning}."
        for warning, paths in paths_by_warning.items()
    )
