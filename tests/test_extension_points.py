"""A labeler, a learner and an encoder backend are each one module and one registry entry."""

import ast
from pathlib import Path

import pytest
from conftest import CLASSES

import ovda as package
from ovda import methods
from ovda.encoders import backend

ROOT = Path(__file__).parent.parent

LABELER_MODULE = """
from ovda.labeling.teachers import TeacherLabeler

class OddRankLabeler(TeacherLabeler):
    stride: int = 2

    def select_rows(self, ranks, confidence):
        return ranks % self.stride == 1
"""
LEARNER_MODULE = """
import polars as pl
from ovda.learners.learner import FitResult, Learner, LearnerInput

class ClassMeans(Learner):
    inputs = frozenset({LearnerInput.FEATURES})
    logit_scale: float = 50

    def fit(self, data):
        import torch
        from ovda.classifier.classifier import Classifier
        from ovda.classifier.scores import Scorer

        initial, labels = data.prompt_classifier, data.get_class_indexes(data.labels["label"])
        features = torch.from_numpy(data.features.read(data.labels["digest"].to_list()))
        sums = torch.zeros(len(initial.classes), features.shape[1]).index_add(0, labels, features)
        data.write_table("table", "counts", pl.DataFrame({"images": labels.bincount().tolist()}))
        scorer = Scorer(torch.nn.functional.normalize(sums)[None], self.logit_scale)
        return FitResult(Classifier(initial.classes, initial.model, scorer))
"""
BACKEND_MODULE = """
from pathlib import Path
from ovda.encoders.backend import Network
from ovda.images.preprocessing import Preprocessing

class PixelBackend:
    has_text_tower = False

    def resolve_name(self, raw_name, base_directory):
        return raw_name if raw_name == "pixels" else None

    def locate_weights(self, name, revision):
        from ovda.encoders.weights import Weights

        return Weights([Path(__file__)])

    def build_network(self, name, weights):
        from torch import nn

        module = nn.ModuleDict({"visual": nn.Sequential(nn.BatchNorm2d(3), nn.Flatten())})
        module.encode_image = module.visual.forward
        preprocessing = Preprocessing(size=(8, 8), mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
        return Network(module, preprocessing, {"embed_dim": 3 * 8 * 8})
"""


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    def write_source(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return write_source


def test_new_labeler(photos, adapt, write_module, monkeypatch):
    write_module("odd_ranks", LABELER_MODULE)
    monkeypatch.setitem(methods.LABELERS, "odd", "odd_ranks:OddRankLabeler")
    for stride, expected_ranks in ((2, {1, 3, 5}), (4, {1, 5})):
        result = adapt(photos, "--set=labels.source=odd", f"--set=labels.stride={stride}")
        assert {"pseudo-label", "train"} <= set(result.ran)
        assert set(result.read_table("pseudo-label").filter("selected")["rank"]) - {7} == expected_ranks


def test_new_learner(photos, adapt, write_module, monkeypatch):
    write_module("class_means", LEARNER_MODULE)
    monkeypatch.setitem(methods.METHODS, "means", methods.MethodSpec("class_means:ClassMeans"))
    result = adapt(photos, "--method", "means")
    assert result["metrics"]["accuracy"] > 0.8
    assert result.read_table("train")["images"].to_list() == [3] * len(CLASSES)
    assert adapt(photos, "--method", "means", "--set=train.logit_scale=9").ran == [
        "train",
        "predict",
        "evaluate",
    ]


def test_new_encoder_backend(photos, adapt, write_module, monkeypatch):
    write_module("pixel_backend", BACKEND_MODULE)
    monkeypatch.setattr(backend, "BACKENDS", [*backend.BACKENDS, "pixel_backend:PixelBackend"])
    result = adapt(photos, "--method", "consensus", "--set=encode.vision=pixels")
    classifier, table = package.load(result["classifier"]), result.read_table("predict")
    assert (classifier.vision.name, classifier.scorer.class_features.shape[2]) == ("pixels", 32 + 3 * 8 * 8)
    predictions = classifier.predict(photos / path for path in table["path"])
    assert [prediction.label for prediction in predictions] == table["label"].to_list()
    assert result["metrics"]["accuracy"] > 0.8


def test_generic_code_names_no_method():
    # "zero-shot" is also the baseline that every result is shown beside.
    names = methods.METHODS.keys() - {"zero-shot"}
    classes = [spec.learner_class for spec in methods.METHODS.values() if spec.learner_class]
    names |= {
        registered.__name__
        for registered in classes + list(map(methods.load_labeler_class, methods.LABELERS))
    }
    directories = [
        "cli",
        "flows",
        "tasks",
        *(f"ovda/{name}" for name in ("pipeline", "stages", "runs", "export", "report")),
    ]
    for path in (path for directory in directories for path in (ROOT / directory).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            assert not (isinstance(node, ast.Constant) and node.value in names), path
            assert not (isinstance(node, ast.alias) and node.name in names), path
