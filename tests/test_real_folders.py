"""Real-world input: image formats, archives, corrupt files and degenerate data sets."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import CLASSES
from huggingface_hub import is_offline_mode
from PIL import Image, ImageCms, ImageOps

from ovda import load
from ovda.datasets.source import Source
from ovda.encoders.backend import find_backend
from ovda.errors import InputError, OvdaError
from ovda.images.decode import decode_image
from ovda.pipeline.request import open_store
from ovda.runs.run_selection import find_run
from ovda.stages.encode_shard import EncodeShard
from ovda.store.features import Features


def build_swapped_profile():
    """Return an sRGB profile with red and blue swapped, so that ignoring it changes the colours."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    struct.pack_into("4s", profile, red, b"bXYZ")
    struct.pack_into("4s", profile, blue, b"rXYZ")
    return bytes(profile)


def save_image_variants(colour, directory):
    """Save variants of `colour-clean.png` and `grey-clean.png` with equal content. Return the file count."""
    directory.mkdir()
    # The decoder stretches rasters of over 8 bits to the full range, so the 8-bit reference must span it too.
    grey = ImageOps.autocontrast(colour.convert("L"))
    exif, green_image = Image.Exif(), Image.new("RGB", colour.size, "green")
    exif[0x0112], levels, rotated = 6, np.asarray(grey), colour.rotate(90, expand=True)
    jpeg_options = {"quality": 98, "subsampling": 0}
    # White pixels become transparent, with green in their colour channels.
    alpha = grey.point(lambda level: 255 * (level < 255))
    colours, palette_indexes = np.unique(np.asarray(colour).reshape(-1, 3), axis=0, return_inverse=True)
    palette = Image.fromarray(
        palette_indexes.reshape(levels.shape).astype(np.uint8)
    )  # `quantize` would shift them
    palette.putpalette(colours.tobytes())
    variants = {
        "colour-clean.png": (colour, {}),
        **{f"colour-plain.{extension}": (colour, {}) for extension in ("BMP", "tif", "ppm")},
        "colour-plain.JPG": (colour, jpeg_options),
        "colour-progressive.jpeg": (colour, jpeg_options | {"progressive": True}),
        "colour-wrong-ending.jpg": (colour, {"format": "PNG"}),
        "colour-plain.webp": (colour, {"lossless": True}),
        "colour-plain.avif": (colour, {"quality": 100, "subsampling": "4:4:4"}),
        "colour-turned.HEIC": (rotated, {"quality": -1, "chroma": 444, "exif": exif.tobytes()}),
        "colour-turned.jpg": (rotated, jpeg_options | {"exif": exif}),
        "colour-turned.tiff": (rotated, {"exif": exif}),
        "colour-bad-exif.jpg": (colour, jpeg_options | {"exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"}),
        "colour-cmyk.jpg": (colour.convert("CMYK"), jpeg_options),
        "colour-lab.tiff": (colour.convert("LAB"), {}),
        "colour-profile.png": (
            Image.merge("RGB", colour.split()[::-1]),
            {"icc_profile": build_swapped_profile()},
        ),
        "colour-bad-profile.png": (colour, {"icc_profile": b"nonsense"}),
        "colour-clear.png": (
            Image.merge("RGBA", [*Image.composite(colour, green_image, alpha).split(), alpha]),
            {},
        ),
        "colour-pages.tiff": (colour, {"save_all": True, "append_images": [green_image]}),
        "colour-frames.gif": (colour, {"save_all": True, "append_images": [green_image]}),
        "colour-palette.png": (palette, {}),
        "colour-panorama.png": (Image.fromarray(np.tile(np.asarray(colour), (1, 21, 1))), {}),
        "grey-clean.png": (grey, {}),
        "grey-clear.png": (Image.merge("LA", [grey, alpha]), {}),
        "grey-16.png": (Image.fromarray(levels.astype(np.uint16) * 257), {}),
        "grey-16.pgm": (Image.fromarray(levels.astype(np.uint16) * 257), {}),
        "grey-12.tif": (Image.fromarray(levels.astype(np.uint16) * 16), {}),
        "grey-32.tif": (Image.fromarray(levels.astype(np.int32) << 22), {}),
        "grey-float.tif": (Image.fromarray(levels / np.float32(255)), {}),
    }
    for name, (image, options) in variants.items():
        image.save(directory / name, **options)
    return len(variants)


def test_image_formats_give_equal_features(photos, adapt):
    shoe = Image.open(min(photos.glob("Sneaker/*"))).convert("L").resize((224, 224), Image.Resampling.BICUBIC)
    colour = Image.merge(
        "RGB", [shoe.point(lambda level, gain=gain: round(255 - gain * level)) for gain in (0.3, 0.8, 1)]
    )
    file_count = save_image_variants(colour, Path("forms"))
    result = adapt("forms", "--classes", ",".join(CLASSES), "--method", "zero-shot", "--model", "ViT-B-32")
    table = result.read_table("predict").sort("digest")
    assert table["label"].to_list() == ["Sneaker"] * file_count

    store = open_store(None)
    artifact = find_run(store, "predict", None, None).get_artifact("encode-images")
    bank, digests = (
        Features.from_artifact(store, store.read_artifact(artifact.stage, artifact.key)),
        table["digest"],
    )
    by_digest = dict(zip(digests.unique().sort(), bank.read(digests.to_list()), strict=True))
    features = {path: by_digest[digest] for path, digest in table.select("path", "digest").rows()}
    cosines = {
        path: embedding @ features[path.partition("-")[0] + "-clean.png"]
        for path, embedding in features.items()
    }
    assert {path: cosine for path, cosine in cosines.items() if cosine < 0.98} == {}


def test_white_on_transparent_keeps_contrast():
    image, buffer = Image.new("RGBA", (8, 8)), io.BytesIO()
    image.paste("white", (2, 2, 6, 6))
    image.save(buffer, "PNG")
    assert np.ptp(np.asarray(decode_image(buffer.getvalue(), 8))) > 150


def test_whole_frame_includes_pixels_outside_the_center_crop(photos, adapt):
    Path("wide").mkdir()
    for name in CLASSES:
        frame = Image.new("L", (224, 56))
        frame.paste(Image.open(min(photos.glob(f"{name}/*"))).resize((56, 56)))
        frame.save(f"wide/{name}.png")
    options = ["wide", "--classes", ",".join(CLASSES), "--method", "zero-shot", "--model", "ViT-B-32"]
    assert adapt(*options).read_table("predict")["label"].n_unique() == 1
    result = adapt(*options, "--set", "encode.frame=whole")
    labels = result.read_table("predict")["label"].to_list()
    assert len(set(labels)) > 1
    assert [
        prediction.label for prediction in load(result["classifier"]).predict(sorted(Path("wide").iterdir()))
    ] == labels


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("ovda.datasets.archives.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archive_and_directory_give_equal_predictions(kind, photos, adapt, ovda, cache_directory):
    options = ["--method", "zero-shot"]
    os.link(min(photos.glob("Bag/*")), photos / "Bag/é.png")
    expected = adapt(photos, *options).read_table("predict")
    archive = shutil.make_archive("shots", kind, base_dir=photos)
    result = adapt(archive, *options)
    assert (result["dataset"], result.read_table("predict").equals(expected)) == ("shots", True)
    assert adapt(archive, *options).ran == []
    assert json.loads(ovda("predict", result["classifier"], archive, "--json").out)["skipped"] == 0

    shutil.rmtree(photos / "Trouser")
    assert (
        len(Source(os.path.abspath(shutil.make_archive("shots", kind, base_dir=photos))).list_images()) == 13
    )
    assert len(list(cache_directory.rglob("*.png"))) == 13
    Path(archive).write_bytes(Path(archive).read_bytes()[:3000])
    output = ovda("adapt", archive)
    assert (output.code, "Cannot extract" in output.err) == (2, True), output.err


def test_extraction_prevents_path_traversal(tmp_path, cache_directory):
    (tmp_path / "outside").mkdir()
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside")
        for member in (link, tarfile.TarInfo("link/a.png"), tarfile.TarInfo(f"{tmp_path}/outside/b.png")):
            archive.addfile(member)
    assert len(Source(str(tmp_path / "a.tar")).list_images()) == 2
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../../../../outside/c.png", "")
    with pytest.raises(InputError, match="resolves outside the output directory"):
        Source(str(tmp_path / "a.zip"))
    assert not list((tmp_path / "outside").iterdir())


def test_unreadable_files_are_skipped_unless_they_are_the_majority(photos, adapt, ovda, tiny_clip):
    options = [photos, "--method", "zero-shot", "--store", photos / "store"]
    jpeg = io.BytesIO()
    Image.effect_noise((200, 200), 50).save(jpeg, "JPEG")
    (photos / "half.jpg").write_bytes(jpeg.getvalue()[:8000])
    Image.new("1", (1, 1)).save(photos / "dot.png")
    os.symlink("loop.png", photos / "loop.png")
    os.mkfifo(photos / "pipe.png")
    with open(photos / "huge.tif", "wb") as file:
        file.truncate(2 * 10**9)
    assert (adapt(*options)["skipped"], adapt(*options).ran) == (3, [])
    skipped_rows = pl.read_csv(ovda("show", "index", "--skipped", "--csv", *options[-2:]).out.encode())
    reasons = dict(skipped_rows.select("path", "skipped").rows())
    assert "truncated" in reasons.pop("half.jpg")
    assert reasons == {"huge.tif": "larger than 1,000 MB", "loop.png": "a broken link"}
    (photos / "half.jpg").write_bytes(jpeg.getvalue())
    assert adapt(*options)["skipped"] == 2

    for index in range(30):
        (photos / f"empty{index}.jpg").touch()
    output = ovda("adapt", *options, "--model", tiny_clip)
    assert (output.code, "32 of 52 images cannot be read" in output.err) == (2, True), output.err


@pytest.mark.parametrize("method", ["consensus", "upl", "pest"])
@pytest.mark.parametrize("scenario", ["three images, nine classes", "one image", "copies"])
def test_degenerate_datasets_are_labelled(scenario, method, photos, adapt, ovda, small_pest, tiny_dinov2):
    Path("images").mkdir()
    bag_paths = sorted(photos.glob("Bag/*"))
    files = {"one image": bag_paths[:1], "copies": bag_paths[:1] * 5}.get(scenario, bag_paths[:3])
    for index, file in enumerate(files):
        Path(f"images/{index}.png").write_bytes(file.read_bytes() + b"\0" * index)
    classes = "a,b" if len(files) != 3 else "a,b,c,d,no,007,café,{x},AnnualCrop"
    options = [*small_pest, "--method", method, f"--set=encode.vision={tiny_dinov2}"]
    table = adapt("images", "--classes", classes, *options).read_table("predict")
    assert table["confidence"].is_between(0, 1.001).to_list() == [True] * len(files)
    assert set(table["label"]) <= set(classes.split(","))
    assert method != "consensus" or ovda("report").code == 0


def test_consensus_supports_20000_classes(photos, adapt, save_random_model):
    Path("names.txt").write_text("\n".join(f"thing {index}" for index in range(20_000)))
    model = save_random_model(text={"layers": 1})
    options = ["--model", model, "--method", "consensus", "--set=encode.vision=none"]
    result = adapt(photos, "--classes", "names.txt", *options)
    assert (result["labelled"], len(result.read_table("evaluate"))) == (18, 20_000)


def test_file_changed_during_a_run_is_skipped_until_the_next_run(photos, adapt, monkeypatch):
    modified_path, deleted_path, *_ = sorted(photos.glob("Bag/*"))
    options, encode, content = (
        [photos, "--method", "zero-shot"],
        EncodeShard.encode,
        deleted_path.read_bytes(),
    )

    def encode_after_changes(shard, *arguments):
        modified_path.write_bytes(modified_path.read_bytes() + b"\0")
        deleted_path.unlink()
        return encode(shard, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(EncodeShard, "encode", encode_after_changes)
        result = adapt(*options)
    assert (result["labelled"], result["skipped"]) == (16, 2)
    deleted_path.write_bytes(content)
    result = adapt(*options)
    assert (result["labelled"], result.get_stage("encode-images")["encoded"]) == (18, 2)


def test_output_file_is_replaced_atomically(photos, adapt):
    """A file size limit makes the write fail partway."""
    options = [photos, "--method", "zero-shot", "--out", "out/labels.csv"]
    adapt(*options)
    original_content = Path("out/labels.csv").read_bytes()
    script = (
        "import resource, sys; from ovda.cli.main import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); sys.exit(main(sys.argv[1:]))"
    )
    arguments = ["show", "predict", "--out", "out/labels.csv"]
    process = subprocess.run([sys.executable, "-B", "-c", script, *arguments], capture_output=True, text=True)
    assert process.returncode == 1
    assert "File too large" in process.stderr
    assert "Traceback" not in process.stderr
    assert os.listdir("out") == ["labels.csv"]
    assert Path("out/labels.csv").read_bytes() == original_content


def test_offline_mode_finds_cached_model_and_reports_missing_one(monkeypatch):
    backend = find_backend("ViT-B-32")
    expected_files = backend.locate_weights("ViT-B-32", None).files
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert is_offline_mode()
    assert backend.locate_weights("ViT-B-32", None).files == expected_files
    with pytest.raises(OvdaError, match="The model RN50x64 is not on this machine and did not download"):
        backend.locate_weights("RN50x64", None)
