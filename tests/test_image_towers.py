"""The optimised image towers, compared with open_clip's implementation."""

import open_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ovda.encoders.encoder import load_encoder, load_pinned_encoder
from ovda.encoders.hardware import select_device
from ovda.encoders.image import ImageTower
from ovda.encoders.optimized import int8
from ovda.encoders.optimized.calibration import generate_calibration_images
from ovda.encoders.optimized.int8 import Int8Linear, IntegerMatmul, compute_weight_scales
from ovda.encoders.optimized.onednn import OneDnnLinear
from ovda.encoders.stream import encode_stream
from ovda.encoders.text import TextTower
from ovda.errors import InputError
from ovda.images.transforms import decode_views
from ovda.methods import DEFAULT_MODEL

CPU, DEVICE = torch.device("cpu"), select_device("auto")


@pytest.mark.parametrize(("name", "fast_precision"), [("RN50", "bf16"), ("ViT-B-32", "int8")])
def test_pretrained_features_match_open_clip(sample, name, fast_precision):
    files = [min(directory.iterdir()) for directory in sorted(sample.iterdir())[:4]]
    reference, _, preprocess = open_clip.create_model_and_transforms(f"{name}-quickgelu", "openai")
    with torch.no_grad():
        expected = reference.eval().encode_image(
            torch.stack([preprocess(Image.open(file)) for file in files]), True
        )

    model = load_encoder(name, DEVICE)
    tagged_views = [
        (file, decode_views(file.read_bytes(), "", [0], model.preprocessing).pixels[0]) for file in files
    ]
    for precision, min_cosine in (
        ("fp32", 0.9999),
        (fast_precision, 0.985),
        (model.build_spec().precision, 0.985),
    ):
        tags, features = zip(*encode_stream(model.get_image_tower(precision), tagged_views, 3), strict=True)
        assert tags == (files[:3], files[3:])
        assert (torch.cat(features) * expected).sum(1).min() > min_cosine


@pytest.mark.parametrize(
    ("vision", "precisions"),
    [
        ({}, ["fp32", "bf16", "fp16", "int8"]),
        (
            {"image_size": 30, "patch_size": 14, "final_ln_after_pool": True, "no_ln_pre": True},
            ["fp32", "int8"],
        ),
        ({"pool_type": "avg"}, ["fp32", "bf16"]),
        ({"ls_init_value": 0.5}, ["fp32"]),
        ({"layers": [1, 2, 1, 1], "width": 8, "image_size": 64}, ["fp32", "fp16"]),
        ({"timm_model_name": "test_convnext", "timm_pool": "", "image_size": 64}, ["fp32", "bf16"]),
    ],
)
def test_other_architectures_match_open_clip(save_random_model, vision, precisions):
    directory = save_random_model(vision, preprocess={"mean": [0.5] * 3, "std": [0.25] * 3})
    model = load_encoder(directory, DEVICE)
    pixels = generate_calibration_images(range(20, 25), model.preprocessing.size)
    with torch.no_grad():
        reference = open_clip.create_model(f"local-dir:{directory}").eval()
        expected = reference.encode_image((pixels.permute(0, 3, 1, 2) / 255 - 0.5) / 0.25, normalize=True)
    for precision in precisions:
        error = (model.get_image_tower(precision)(pixels) - expected).norm(dim=1).max()
        assert error < (2e-3 if precision == "fp32" else 0.06), precision


def test_siglip_int8_towers_match_open_clip(sample):
    model = load_encoder(DEFAULT_MODEL, CPU)
    file = min((sample / "Bag").iterdir())
    pixels = torch.tensor(decode_views(file.read_bytes(), "", [0], model.preprocessing).pixels[0])[None]
    with torch.no_grad():
        expected = model.network.encode_image(pixels.permute(0, 3, 1, 2) / 127.5 - 1, normalize=True)
    assert (model.get_image_tower("int8")(pixels) * expected).sum() > 0.99

    text_tower, names = model.text_tower, ["T-shirt/top", "T-shirt top", "a photo of a fallow deer."]
    embeddings = text_tower.encode(names)
    assert torch.allclose(embeddings[0], embeddings[1], atol=1e-5)
    assert (text_tower.encode_approximately(names) * embeddings).sum(1).min() > 0.99


def test_siglip_tokenizer_loads_offline(monkeypatch):
    model, sentences = load_encoder(DEFAULT_MODEL, CPU), ["a photo of a Zebra/Pferd."]
    expected = model.text_tower.tokenizer(sentences)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert TextTower(model.network, model._load_tokenizer()).tokenizer(sentences).equal(expected)


def test_auto_precision_rejects_low_cosine_similarity(save_random_model, monkeypatch):
    model = load_encoder(save_random_model(), DEVICE)
    monkeypatch.setattr("ovda.encoders.encoder.MIN_COSINE_SIMILARITY", 1.1)
    assert model.build_spec().precision == "fp32"


def test_pinned_encoder_rejects_a_different_weights_digest(save_random_model):
    spec = load_encoder(save_random_model(), CPU).build_spec()
    with pytest.raises(InputError, match="not the ones that were recorded"):
        load_pinned_encoder(spec.model_copy(update={"weights_digest": "0"}), CPU)


def test_int8_features_do_not_depend_on_batch_or_kernel(save_random_model, monkeypatch):
    model = load_encoder(save_random_model(), CPU)
    pixels = generate_calibration_images(range(20, 25), model.preprocessing.size)
    tower = model.get_image_tower("int8")
    torch.testing.assert_close(tower(pixels[2:3]), tower(pixels)[2:3], atol=2e-3, rtol=0)
    monkeypatch.setattr(int8, "has_onednn", lambda device: False)
    monkeypatch.setattr("ovda.encoders.optimized.vit_int8.has_fast_bf16", lambda device: False)
    emulated = ImageTower(model.network, model.preprocessing, "int8")
    assert (emulated(pixels) * tower(pixels)).sum(1).min() > 0.999


@given(st.integers(0, 999), st.integers(1, 70), st.integers(1, 50), st.sampled_from([0, 128]))
def test_integer_matmul_never_saturates(seed, row_count, pair_count, zero_point):
    torch.manual_seed(seed)
    weight = torch.cat(
        [torch.randn(30, 2 * pair_count), torch.ones(1, 2 * pair_count), -torch.ones(1, 2 * pair_count)]
    )
    scale = compute_weight_scales(weight)
    quantized_weight = (weight / scale[:, None]).round()
    inputs = torch.randint(256, (row_count, 2 * pair_count), dtype=torch.uint8)
    inputs[0] = 255
    expected = (inputs.double() - zero_point) @ quantized_weight.double().T * scale
    product = IntegerMatmul(quantized_weight, scale, zero_point, row_count)(inputs)
    torch.testing.assert_close(product.double(), expected, atol=1e-2, rtol=1e-5)


@given(st.integers(0, 999), st.sampled_from([0.01, 1, 100]), st.sampled_from([None, 0.0]))
def test_int8_linear_is_close_at_any_magnitude_and_with_outlier_channels(seed, magnitude, lower_bound):
    torch.manual_seed(seed)
    channel_scales = torch.where(torch.arange(64) % 16 == 0, 30.0, 1.0)
    weight, bias = torch.randn(24, 64) / channel_scales, torch.randn(24)
    samples, inputs = torch.randn(200, 64) * channel_scales, torch.randn(9, 64) * channel_scales * magnitude
    if lower_bound is not None:
        samples, inputs = samples.relu(), inputs.relu()
    layer, expected = Int8Linear(weight, bias, samples, 9, lower_bound), inputs @ weight.T + bias
    assert (layer(layer.smooth(inputs.clone())) - expected).norm() < 0.06 * expected.norm()


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 90), st.booleans())
def test_onednn_linear_is_exact_for_non_contiguous_tensors(seed, image_count, token_count, has_bias):
    torch.manual_seed(seed)
    inputs, weight = (
        torch.randn(token_count, image_count, 34).transpose(0, 1)[..., 1:],
        torch.randn(33, 40).T[8:],
    )
    bias = torch.randn(32) if has_bias else None
    expected = inputs.double() @ weight.double().T + (bias if has_bias else 0)
    with OneDnnLinear():
        product = torch.nn.functional.linear(inputs, weight, bias)
    torch.testing.assert_close(product.double(), expected, atol=1e-4, rtol=0)
