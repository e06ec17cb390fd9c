"""Converts any Pillow mode and ICC profile to 8-bit sRGB."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms, ImageStat

from ovda.images.stretch import stretch_to_uint8

NEAR_WHITE_THRESHOLD = 225
LIGHT_BACKGROUND, DARK_BACKGROUND = "white", "#404040"


def to_rgb(image: Image.Image, min_side: int) -> Image.Image:
    """Return `image` in sRGB.

    For speed, it is first reduced if its shorter side is at least 2 * `min_side`.
    """
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(stretch_to_uint8(np.ma.asarray(np.asarray(image))[..., None])[..., 0])
    if image.has_transparency_data and image.mode not in ("RGBA", "LA"):
        image = image.convert("LA" if image.mode in ("1", "L", "La") else "RGBA")
    elif image.mode in ("1", "P"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    if (factor := min(image.size) // min_side) > 1:
        image = image.reduce(factor)
    alpha = image.getchannel("A") if image.mode in ("RGBA", "LA") else None
    if alpha:
        image = image.convert(image.mode.removesuffix("A"))
    if isinstance(profile, bytes) and (transform := _build_srgb_transform(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    return _flatten_alpha(image, alpha) if alpha else image


@lru_cache(maxsize=16)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `profile` is already sRGB, is corrupt, or does not match `mode`."""
    try:
        source_profile = ImageCms.ImageCmsProfile(BytesIO(profile))
        if mode == "RGB" and (source_profile.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        # NOCACHE disables the last-pixel cache, which makes the transform thread-safe.
        return ImageCms.buildTransform(
            source_profile, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError, OSError:
        return None


def _flatten_alpha(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """Return `image` over a white background, or over a dark one if the result would be all white."""
    composite = Image.composite(image, Image.new("RGB", image.size, LIGHT_BACKGROUND), alpha)
    if min(low for low, _ in ImageStat.Stat(composite).extrema) < NEAR_WHITE_THRESHOLD:
        return composite
    return Image.composite(image, Image.new("RGB", image.size, DARK_BACKGROUND), alpha)
