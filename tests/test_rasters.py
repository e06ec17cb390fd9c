"""Satellite, thermal and microscope files: any depth, with outliers, no-data values and many bands."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import rasterio
from conftest import CLASSES
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageFilter

import ovda as package
from ovda.images.decode import ImageDecodeError, decode_image

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")


def create_scene():
    """Return smooth colour blobs (96, 96, 3) that span 0 to 255."""
    blobs = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8))
    values = np.asarray(blobs.resize((96, 96)).filter(ImageFilter.GaussianBlur(3))).astype(float)
    return (255 * (values - values.min((0, 1))) / np.ptp(values, axis=(0, 1))).round()


COLOR = create_scene()
GREY = COLOR[..., :1]


def encode_raster(values, dtype, driver="GTiff", descriptions=None, **options):
    height, width, count = values.shape
    with rasterio.MemoryFile() as file:
        with file.open(
            driver=driver, height=height, width=width, count=count, dtype=dtype, **options
        ) as dataset:
            dataset.write(values.transpose(2, 0, 1).astype(dtype))
            if descriptions:
                dataset.descriptions = descriptions
        return file.read()


def fill_rows(values, row_count, fill_value):
    return np.concatenate([np.broadcast_to(fill_value, values[:row_count].shape), values[row_count:]])


def compute_error(data, expected, **options):
    return np.abs(np.asarray(decode_image(data, 96, **options)) - expected).mean()


@pytest.mark.parametrize(
    ("expected", "gain", "offset", "dtype", "options"),
    [
        (COLOR, 10.8, 0, "uint16", {"photometric": "rgb"}),
        (COLOR, 10.8, 0, "uint16", {"bigtiff": "yes", "endianness": "big", "tiled": "yes"}),
        (COLOR, 20, 7000, "uint16", {"compress": "zstd", "predictor": 2}),
        (COLOR, 16, 0, "uint16", {"driver": "PNG"}),
        (COLOR, 257, 0, "uint16", {"driver": "PNG"}),
        (COLOR, 16, 0, "uint16", {"nbits": 12}),
        (COLOR, 1, 0, "uint8", {"photometric": "minisblack"}),
        (COLOR, 1, 0, "uint8", {"photometric": "minisblack", "interleave": "band", "compress": "lzw"}),
        (COLOR, 0.001, 0, "float32", {"compress": "deflate", "predictor": 3}),
        (COLOR, 1, 0, "uint8", {"compress": "lerc"}),
        (COLOR, np.array([0.001, 1, 30]), np.array([0, -20, 0]), "float64", {}),
        (GREY, 3.5, 29_000, "uint16", {}),
        (GREY, 3.5, 29_000, "uint16", {"driver": "PNG"}),
        (GREY, 257, 0, "uint16", {"driver": "PNG"}),
        (GREY, 0.1, -30, "float32", {}),
        (GREY, 8, -1024, "int16", {}),
        (GREY, 1, -128, "int8", {}),
        (GREY, 2**24, 0, "uint32", {}),
        (GREY, 1j, 0, "complex64", {}),
        (255 - GREY, -10, 2550, "uint16", {"photometric": "miniswhite"}),
    ],
)
def test_any_depth_decodes_to_the_scene(expected, gain, offset, dtype, options):
    assert compute_error(encode_raster(expected * gain + offset, dtype, **options), expected) < 2


def test_sixteen_bit_ppm_decodes_to_the_scene():
    assert compute_error(b"P6 # scan\n96 96\n65535\n" + (COLOR * 16).astype(">u2").tobytes(), COLOR) < 2


@pytest.mark.parametrize("expected", [COLOR, GREY], ids=["color", "grey"])
@pytest.mark.parametrize(
    ("row_count", "fill_value", "dtype", "nodata"),
    [
        (20, -9999, "int16", -9999),
        (20, -9999, "int16", None),
        (20, 0, "uint16", None),
        (20, 65535, "uint16", None),
        (20, 9500, "uint16", 9500),
        (20, np.nan, "float32", None),
        (20, -np.inf, "float32", None),
        (20, np.finfo("float64").min, "float64", None),
        (1, 9500, "float32", None),
        (1, np.linspace(20_000, 60_000, 96)[:, None], "uint16", None),
    ],
)
def test_no_data_and_outliers_do_not_affect_the_stretch(expected, row_count, fill_value, dtype, nodata):
    values = fill_rows(expected * 8 + 7000, row_count, fill_value)
    cropped = np.asarray(decode_image(encode_raster((expected * 8 + 7000)[row_count:], dtype), 96))
    actual = np.asarray(decode_image(encode_raster(values, dtype, nodata=nodata), 96))[row_count:]
    assert np.abs(actual.astype(int) - cropped).mean() < 1
    assert np.abs(actual - expected[row_count:]).mean() < 10


def test_sparse_signal_is_not_clipped_as_outliers():
    values = np.random.default_rng(0).normal(100, 5, (96, 96, 1))
    values[40:48, 40:48] = np.linspace(1000, 3000, 64).reshape(8, 8, 1)
    levels = np.asarray(decode_image(encode_raster(values, "uint16"), 96))
    assert levels[:40].max() < 10
    assert 60 < levels[40, 40, 0] < levels[43, 47, 0] < levels[47, 47, 0] == 255


def test_alpha_and_orientation_apply_to_deep_images():
    alpha = fill_rows(np.full_like(GREY, 65535), 20, 0)
    data = encode_raster(np.dstack([COLOR * 16, alpha]), "uint16", driver="PNG")
    assert compute_error(data, fill_rows(COLOR, 20, 255)) < 6
    exif = Image.Exif()
    exif[0x0112] = 6
    for image_format in ("TIFF", "PNG"):
        Image.fromarray(np.rot90(GREY[..., 0] * 16).astype("uint16")).save(
            buffer := BytesIO(), image_format, exif=exif
        )
        assert compute_error(buffer.getvalue(), GREY) < 2, image_format


def test_bands_come_from_the_setting_or_the_band_names():
    values = np.random.default_rng(0).integers(4000, size=(96, 96, 13))
    values[..., [3, 2, 1]] = COLOR * 10
    assert compute_error(encode_raster(values, "uint16"), COLOR, bands=(4, 3, 2)) < 2
    names = [f"B{band_id}" for band_id in [1, 2, 3, 4, 5, 6, 7, 8, "8A", 9, 10, 11, 12]]
    assert compute_error(encode_raster(values, "uint16", descriptions=names), COLOR) < 2
    near_infrared_as_alpha = encode_raster(np.dstack([COLOR, GREY]), "uint8")
    assert compute_error(near_infrared_as_alpha, COLOR, bands=(1, 2, 3)) == 0
    with pytest.raises(ImageDecodeError, match=r"encode\.bands names band 14, but the file has 13"):
        decode_image(encode_raster(values, "uint16"), 96, (14, 3, 2))


def test_damaged_raster_is_unreadable():
    data = encode_raster(COLOR * 10, "uint16", compress="lzw")
    for length in (6, 100, len(data) // 2):
        with pytest.raises(ImageDecodeError):
            decode_image(data[:length], 96)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(arrays.arrays(np.float32, st.tuples(st.integers(1, 5), st.integers(1, 5), st.just(1))))
def test_stretch_preserves_the_order_of_any_values(values):
    levels = np.asarray(decode_image(encode_raster(values, "float32"), 8))[..., :1].astype(int)
    is_finite = np.isfinite(values)
    assert (np.diff(levels[is_finite][np.argsort(values[is_finite])]) >= 0).all()


def test_run_uses_bands_and_reports_guessed_bands_and_flat_images(photos, adapt, ovda, caplog):
    options = ["--method", "zero-shot", "--classes", ",".join(CLASSES)]
    expected = adapt(photos, *options).read_table("predict")
    Path("tiles").mkdir()
    for index, path in enumerate(expected["path"]):
        values = np.random.default_rng(index).integers(4000, size=(28, 28, 13))
        values[..., 5:8] = np.asarray(Image.open(photos / path).convert("RGB")) * 11.0
        Path(f"tiles/{index:02}.tif").write_bytes(encode_raster(values, "uint16"))
    Image.new("L", (8, 8), 7).save("tiles/blank.png")

    adapt("tiles", *options)
    assert "18 images (00.tif, 01.tif and 16 more) have 13 bands" in caplog.text
    assert "--set encode.bands=" in caplog.text
    caplog.clear()
    result = adapt("tiles", *options, "--set", "encode.bands=6,7,8")
    assert result.read_table("predict")["label"][:18].equals(expected["label"])
    assert ("1 images (blank.png) are nearly flat" in caplog.text, "13 bands" in caplog.text) == (True, False)

    assert ovda("export", "exported", "--run", result["run"]).code == 0
    predictions = package.load("exported").predict(sorted(Path("tiles").glob("*.tif")))
    assert [prediction.label for prediction in predictions] == expected["label"].to_list()


def test_only_rasters_of_an_older_store_are_encoded_again(photos, adapt):
    (photos / "Bag/thermal.png").write_bytes(encode_raster(GREY * 3 + 29_000, "uint16", driver="PNG"))
    options = [photos, "--method", "zero-shot"]
    adapt(*options)
    for path in Path(".ovda/features").glob("*/*.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({key: record[key] for key in ("format", "created", "file", "unreadable")}))
    for expected_count in (1, 0):
        next(Path(".ovda/stages/encode-images").glob("*/record.json")).unlink()
        assert adapt(*options).get_stage("encode-images")["encoded"] == expected_count
