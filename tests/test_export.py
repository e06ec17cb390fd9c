"""An export is self-contained, and reproduces the run's labels."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ovda as package
from ovda.export.images import make_directory_names
from ovda.images.transforms import create_plain_view
from ovda.methods import METHODS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def get_vision_options(method, model):
    return [f"--set=encode.vision={model}"] if method == "consensus" else []


@pytest.mark.parametrize("method", METHODS)
def test_export_reproduces_labels_without_store_or_model(
    method, photos, adapt, ovda, small_pest, tiny_dinov2
):
    shutil.copytree(small_pest[3], "local-model")
    shutil.copytree(tiny_dinov2, "local-vision")
    options = [
        "--model",
        "local-model",
        "--teacher",
        "local-model",
        *get_vision_options(method, "local-vision"),
    ]
    learning_rate = "1e-6" if method != "upl" else "0.002"
    result = adapt(
        photos, *small_pest, *options, "--method", method, f"--set=train.learning_rate={learning_rate}"
    )
    expected = result.read_table("predict")
    assert ovda("export", "out").code == 0
    assert os.getcwd() not in Path("out/README.md").read_text() + str(
        Path("out/classifier.safetensors").read_bytes()
    )
    for directory in (".ovda", "local-model", "local-vision"):
        shutil.rmtree(directory)
    Path("out").rename("elsewhere")
    labels, confidences = zip(
        *package.load("elsewhere").predict(photos / path for path in expected["path"]), strict=True
    )
    assert list(labels) == expected["label"].to_list()
    assert list(confidences) == pytest.approx(expected["confidence"].to_list(), abs=0.01)


@pytest.mark.parametrize("method", ["consensus", "pest"])
def test_onnx_and_open_clip_agree(method, photos, adapt, ovda, small_pest, tiny_dinov2):
    import onnxruntime
    import open_clip

    onnxruntime.disable_telemetry_events()
    options = ["--teacher", small_pest[3], *get_vision_options(method, tiny_dinov2)]
    result = adapt(photos, *small_pest, *options, "--method", method, "--set", "encode.precision=fp32")
    assert ovda("export", "out", "--onnx").code == 0
    assert os.getcwd().encode() not in Path("out/classifier.onnx").read_bytes()
    expected, classifier = result.read_table("predict"), package.load(result["classifier"])
    images = [Image.open(photos / path).convert("RGB") for path in expected["path"]]
    specs = {"pixels": classifier.model, "vision_pixels": classifier.vision}
    inputs = {
        name: np.stack([create_plain_view(image, spec.preprocessing) for image in images])
        for name, spec in specs.items()
        if spec
    }
    session = onnxruntime.InferenceSession("out/classifier.onnx", providers=["CPUExecutionProvider"])
    [probabilities] = session.run(None, inputs)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert [classes[index] for index in probabilities.argmax(1)] == expected["label"].to_list()
    assert probabilities.max(1) == pytest.approx(expected["confidence"].to_numpy(), abs=1e-3)

    visual = open_clip.create_model("local-dir:out/model").visual.state_dict()
    assert bool(classifier.vision) == (method == "consensus")
    assert bool(classifier.encoder_weights) == (method == "pest")
    assert all(torch.equal(visual[name], tensor) for name, tensor in classifier.encoder_weights.items())


def test_text_encoder_is_exported_only_on_request(photos, adapt, ovda, tiny_clip):
    import open_clip

    adapt(photos, "--method", "zero-shot")
    assert ovda("export", "small").code == ovda("export", "full", "--full-model").code == 0
    original, small, full = (
        open_clip.create_model(f"local-dir:{path}").eval()
        for path in (tiny_clip, "small/model", "full/model")
    )
    pixels, tokens = torch.rand(1, 3, 32, 32), open_clip.tokenize(["a bag"], 32)
    assert torch.equal(small.encode_image(pixels), original.encode_image(pixels))
    assert torch.equal(full.encode_text(tokens), original.encode_text(tokens))
    assert sum(value.numel() for name, value in small.state_dict().items() if "visual." not in name) < 100
    with pytest.raises(IndexError):
        small.encode_text(tokens)
    assert "Export it with --full-model" in ovda("adapt", photos, "--method=upl", "--model=small/model").err


def test_images_are_copied_and_nothing_is_overwritten(photos, adapt, ovda):
    result = adapt(photos, "--method", "zero-shot", "--classes", "../up,a/b,c")
    original_files = {file: file.read_bytes() for file in photos.glob("*/*")}
    assert ovda("export", "out", "--images").code == 0
    directory_names = make_directory_names(["../up", "a/b", "c"])
    assert {file: file.read_bytes() for file in Path("out/images").rglob("*.png")} == {
        Path("out/images", directory_names[label], path): original_files[photos / path]
        for path, label in result.read_table("predict").select("path", "label").rows()
    }
    for arguments, message in (
        (["out"], "it holds a complete export"),
        ([photos], "is not an empty directory: it holds"),
        (["out/README.md"], "it is a file"),
        ([photos / "sorted", "--images"], "is inside the source"),
    ):
        output = ovda("export", *arguments)
        assert (output.code, message in output.err) == (2, True), output.err
    assert {file: file.read_bytes() for file in photos.rglob("*.*")} == original_files

    assert ovda("export", "memory://shipped").code == 0
    for classifier in ("memory://shipped", ".ovda"):
        rows = pl.read_csv(ovda("predict", classifier, photos, "--top-k", 5).out.encode())
        assert rows.columns[-2:] == ["label_3", "confidence_3"]
        assert (
            rows.select(pl.concat_list("^label.*$")).to_series().equals(result.read_table("predict")["top5"])
        )
    shutil.rmtree("out/model")
    assert "Copy the exported folder whole" in ovda("predict", "out", photos).err


@given(st.lists(st.text("a./\\: Nul猫", min_size=1, max_size=6), unique=True))
def test_directory_names_are_safe_and_unique(classes):
    names = list(make_directory_names(classes).values())
    assert len({name.casefold() for name in names}) == len(classes)
    assert not [name for name in names if set(name) & set("/\\:") or name[0] == "." or name.lower() == "nul"]
