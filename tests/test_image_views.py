"""Image decoding, and the plain and augmented views."""

from io import BytesIO

import numpy as np
import open_clip
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ovda.encoders.optimized.calibration import generate_calibration_images
from ovda.images.decode import ImageDecodeError, decode_image
from ovda.images.preprocessing import Preprocessing
from ovda.images.transforms import create_augmented_view, create_plain_view, decode_views

IMAGE = Image.fromarray(generate_calibration_images(range(1, 2), (90, 120))[0].numpy())
NO_NORMALIZATION = {"mean": (0, 0, 0), "std": (1, 1, 1)}
PREPROCESSING = Preprocessing(size=(32, 32), **NO_NORMALIZATION)


def encode_image(image, image_format="PNG", **options):
    buffer = BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


@given(st.integers(16, 160), st.integers(16, 160), st.sampled_from(["shortest", "squash", "longest"]))
def test_plain_view_matches_open_clip(width, height, mode):
    image = IMAGE.resize((width, height))
    expected = open_clip.image_transform(32, is_train=False, resize_mode=mode, **NO_NORMALIZATION)(image)
    actual = create_plain_view(image, Preprocessing(size=(32, 32), resize_mode=mode, **NO_NORMALIZATION))
    assert np.abs(expected.permute(1, 2, 0).numpy() * 255 - actual).mean() < 0.5  # only rounding error


@given(st.integers(1, 3000), st.integers(1, 40), st.text(max_size=4))
def test_views_have_the_model_size_for_any_image_shape(width, height, seed):
    image = Image.new("RGB", (width, height), (9, 8, 7))
    for view in (create_plain_view(image, PREPROCESSING), create_augmented_view(image, PREPROCESSING, seed)):
        assert view.shape == (32, 32, 3)
        assert (view == (9, 8, 7)).all()


def test_views_depend_only_on_digest_and_view_index():
    data = encode_image(IMAGE)
    first, second, third = decode_views(data, "a", [1, 2, 3], PREPROCESSING).pixels
    assert np.array_equal(decode_views(data, "a", [3], PREPROCESSING).pixels[0], third)
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, decode_views(data, "b", [1], PREPROCESSING).pixels[0])


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(decode_image(encode_image(IMAGE.rotate(90, expand=True), exif=exif), 64), IMAGE)


def test_transparent_pixels_become_white():
    image = Image.new("RGBA", (2, 1), (0, 200, 0, 0))
    image.putpixel((0, 0), (0, 0, 0, 255))
    assert np.asarray(decode_image(encode_image(image), 32)).tolist() == [[[0, 0, 0], [255, 255, 255]]]


def test_large_jpeg_is_reduced_to_at_least_min_side():
    assert decode_image(encode_image(IMAGE.resize((1200, 900)), "JPEG"), 200).size == (300, 225)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty file"),
        (b"<html>", "not an image"),
        (encode_image(IMAGE, "JPEG")[:900], "truncated"),
        (encode_image(IMAGE, "EPS"), "not an image"),
    ],
    ids=["empty", "html", "truncated", "eps"],
)
def test_undecodable_data_raises_with_the_reason(data, reason):
    with pytest.raises(ImageDecodeError, match=reason):
        decode_image(data, 32)
