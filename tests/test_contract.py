"""The contract that every method must satisfy, on a tiny model."""

import json
import re
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import open_clip
import polars as pl
import pytest
import torch
from conftest import CLASSES
from safetensors.torch import save_file

import ovda as package
from ovda.encoders.encoder import load_encoder
from ovda.learners import frozen
from ovda.methods import METHODS, MethodSpec

MIN_ACCURACY = 0.7  # a classifier that omits one of the three classes scores at most 2/3


@pytest.fixture(scope="module")
def promptable_clip(tiny_clip, tmp_path_factory):
    """`tiny_clip`, with a text tower fitted to depend on the class name and hardly on the context.

    With random text weights, a soft prompt's class features are unrelated to the template's.
    """
    network = deepcopy(load_encoder(tiny_clip, torch.device("cpu")).network)
    tokens = open_clip.tokenize([f"a photo of a {name}." for name in CLASSES], network.context_length)
    targets = network.encode_text(tokens, normalize=True).repeat(16, 1)
    optimizer = torch.optim.Adam(network.transformer.requires_grad_().parameters(), 3e-3)
    torch.manual_seed(0)
    for _ in range(100):
        batch = tokens.repeat(16, 1)
        batch[len(CLASSES) * 4 :, 1:5] = torch.randint(1, 49_000, (len(CLASSES) * 12, 4))
        optimizer.zero_grad()
        (network.encode_text(batch, normalize=True) - targets).square().sum().backward()
        optimizer.step()
    directory = shutil.copytree(tiny_clip, tmp_path_factory.mktemp("promptable"), dirs_exist_ok=True)
    save_file(network.state_dict(), directory / "open_clip_model.safetensors")
    return str(directory)


@pytest.fixture
def options(small_pest, promptable_clip):
    return [
        *small_pest,
        "--model",
        promptable_clip,
        "--set=encode.vision=none",
        "--set=encode.precision=fp32",
    ]


def compute_log_uncertainty(confidences):
    return np.log(1.0001 - np.array(list(confidences)))


@pytest.mark.parametrize("method", METHODS)
def test_contract(method, photos, adapt, ovda, options):
    options += ["--method", method]
    partial_result = adapt(photos, *options, "--until", "encode-text")
    result = adapt(photos, *options)
    assert result.ran[-2:] == ["predict", "evaluate"]
    assert not set(partial_result.ran) & set(result.ran)
    assert result["supervised"] == (METHODS[method].label_source == "truth")
    assert ("supervised" in ovda("status").out) == result["supervised"]
    assert result["metrics"]["scored"] == (9 if result["supervised"] else 18)
    table = result.read_table("predict")
    assert result["metrics"]["accuracy"] > MIN_ACCURACY
    assert set(table["label"]) == set(CLASSES)

    def assert_same_predictions(labels, confidences):
        assert list(labels) == table["label"].to_list()
        np.testing.assert_allclose(
            compute_log_uncertainty(confidences), compute_log_uncertainty(table["confidence"]), atol=0.01
        )

    renamed = [
        Path("renamed", Path(path).parent, f"{99 - index}.png") for index, path in enumerate(table["path"])
    ]
    for path, file in zip(table["path"], renamed, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / path, file)
    permuted = adapt("renamed", *options, "--classes", ",".join(CLASSES[::-1]), "--store", "other")
    aligned = table.select("digest").join(permuted.read_table("predict"), on="digest", maintain_order="left")
    assert_same_predictions(aligned["label"], aligned["confidence"])

    assert ovda("export", "exported").code == 0
    shutil.rmtree(".ovda")
    assert_same_predictions(
        *zip(*package.load(shutil.move("exported", "moved")).predict(renamed), strict=True)
    )


def test_supervised_run_trains_on_source_labels_and_ignores_the_truth_file(photos, adapt, ovda, options):
    options += ["--method", "tip-adapter"]
    few_shot = adapt(photos, *options).read_table("pseudo-label")
    assert sorted(few_shot["label"]) == sorted(CLASSES * 3)
    assert all(path.startswith(label) for path, label in few_shot.select("path", "label").rows())
    assert ovda("report").code == 0
    assert "tip-adapter (supervised)" in next(Path().glob("*.html")).read_text()

    pl.DataFrame({"path": few_shot["path"], "label": "Bag"}).write_csv("truth.csv")
    assert adapt(photos, *options, "--truth", "truth.csv").ran == ["index", "evaluate"]
    output = ovda("adapt", photos / "Bag", "--classes", "a,b", *options)
    assert (output.code, "needs true labels" in output.err) == (2, True)


def test_onnx_export_supports_adapters_and_rejects_cocoop(photos, adapt, ovda, options):
    import onnxruntime

    from ovda.images.transforms import decode_views

    adapt(photos, *options, "--method", "upl-cocoop")
    output = ovda("export", "none", "--onnx")
    assert (output.code, "no ONNX form" in output.err) == (2, True)
    for method in ("upl-tip-adapter-f", "upl-clip-adapter"):
        table = adapt(photos, *options, "--method", method).read_table("predict")
        assert json.loads(ovda("export", method, "--onnx", "--json").out)
        preprocessing = package.load(method).model.preprocessing
        pixels = [
            decode_views((photos / path).read_bytes(), "", [0], preprocessing).pixels[0]
            for path in table["path"]
        ]
        [probabilities] = onnxruntime.InferenceSession(f"{method}/classifier.onnx").run(
            None, {"pixels": np.stack(pixels)}
        )
        np.testing.assert_allclose(probabilities.max(1), table["confidence"], atol=1e-3)


def test_documented_example_method_runs(photos, adapt, options, tmp_path, monkeypatch):
    document = (Path(__file__).parent.parent / "docs/compare.md").read_text()
    module_source, registry_line = re.findall(r"```python\n(.*?)```", document, re.DOTALL)
    (tmp_path / "centroids.py").write_text(module_source)
    monkeypatch.setattr(frozen, "__path__", [*frozen.__path__, str(tmp_path)])
    [(name, spec)] = eval(f"{{{registry_line}}}", {"MethodSpec": MethodSpec}).items()
    monkeypatch.setitem(METHODS, name, spec)

    options += ["--method", name]
    assert adapt(photos, *options)["metrics"]["accuracy"] > MIN_ACCURACY
    assert adapt(photos, *options, "--set", "train.image_weight=0.1").ran == ["train", "predict", "evaluate"]
