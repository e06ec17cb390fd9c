"""The adapters and CoCoOp, against reference implementations of their formulas."""

import math
from dataclasses import replace

import open_clip
import polars as pl
import pytest
import torch
from torch.nn import functional as F

from ovda.classifier.classifier import Classifier
from ovda.classifier.scores import Scorer, compute_probabilities
from ovda.encoders.encoder import load_encoder
from ovda.labeling.few_shot import sample_few_shot
from ovda.learners.frozen import trainer
from ovda.learners.frozen.clip_adapter import ClipAdapter
from ovda.learners.frozen.cocoop import CoCoOp
from ovda.learners.frozen.feature_learner import FeatureTrainingData
from ovda.learners.frozen.tip_adapter import TipAdapter, TipAdapterF
from ovda.learners.frozen.trainer import shuffle_epoch
from ovda.store.checkpoints import Checkpoints
from ovda.store.store import Store

CLASS_NAMES, LOGIT_SCALE, CPU = ["cat", "sea lion", "dog", "yak"], 20.0, torch.device("cpu")


@pytest.fixture(scope="module")
def encoder(save_random_model):
    return load_encoder(save_random_model(), CPU)


@pytest.fixture
def data(encoder, tmp_path):
    """The last class has no image."""
    views = F.normalize(torch.randn(9, 3, 32, generator=torch.Generator().manual_seed(0)), dim=2)
    text_embeddings, checkpoints = (
        encoder.text_tower.encode(CLASS_NAMES),
        Checkpoints(Store(str(tmp_path)), "checkpoints"),
    )
    return FeatureTrainingData(
        views,
        torch.arange(9) % 3,
        text_embeddings,
        CLASS_NAMES,
        encoder.text_tower,
        LOGIT_SCALE,
        7,
        False,
        checkpoints,
    )


def compute_reference_logits(adapter, features, parameters, data, clip):
    """Return the logits (C,) of one image's `features` (D,)."""
    if adapter == "residual":
        raw = 7 * features  # the authors' features are not of unit length
        blend = 0.2 * (parameters["up"] @ (parameters["down"] @ raw).relu()).relu() + 0.8 * raw
        return LOGIT_SCALE * data.text_embeddings @ (blend / blend.norm())
    if adapter == "cache":
        values = F.one_hot(data.labels, 4).float()
        return (
            LOGIT_SCALE * data.text_embeddings @ features
            + 2 * torch.exp(-3 * (1 - parameters["keys"] @ features)) @ values
        )
    shift = (
        parameters["up"] @ (parameters["down"] @ features + parameters["down_bias"]).relu()
        + parameters["up_bias"]
    )
    tokens = open_clip.tokenize([f"a photo of a {name}." for name in CLASS_NAMES], 32)
    embeddings = clip.token_embedding(tokens)
    x = torch.cat(
        [embeddings[:, :1], (parameters["context"] + shift).expand(4, -1, -1), embeddings[:, 5:]], 1
    )
    x = clip.ln_final(clip.transformer(x + clip.positional_embedding, attn_mask=clip.attn_mask))
    return LOGIT_SCALE * F.normalize(x[range(4), tokens.argmax(1)] @ clip.text_projection, dim=1) @ features


LEARNERS = [
    ClipAdapter(epochs=3, batch_size=4),
    TipAdapterF(epochs=3, batch_size=4, beta=3),
    CoCoOp(epochs=3),
]
parametrize_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)


@parametrize_learner
def test_training_and_saved_classifier_match_reference(learner, data, encoder, monkeypatch):
    initial_parameters, train_parameters = [], trainer.train_parameters
    monkeypatch.setattr(
        trainer,
        "train_parameters",
        lambda *arguments: initial_parameters.append(arguments[1]) or train_parameters(*arguments),
    )
    result = learner.fit_features(data)

    parameters = {name: tensor.clone().requires_grad_() for name, tensor in initial_parameters[0].items()}
    epoch_steps = math.ceil(9 / learner.batch_size)
    is_tip = result.adapter == "cache"
    if is_tip:
        optimizer = torch.optim.AdamW(parameters.values(), 0.001, eps=1e-4)
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3 * epoch_steps)
    else:
        optimizer = torch.optim.SGD(parameters.values(), momentum=0.9, weight_decay=5e-4)
    for epoch in range(3):
        if not is_tip:
            optimizer.param_groups[0]["lr"] = [1e-5, 0.002, 0.0015][epoch]
        for image_indexes, view_indexes in torch.stack(shuffle_epoch(7, 0, epoch, 9, 3)).split(
            learner.batch_size, 1
        ):
            logits = [
                compute_reference_logits(result.adapter, features, parameters, data, encoder.network)
                for features in data.views[image_indexes, view_indexes]
            ]
            optimizer.zero_grad()
            F.cross_entropy(torch.stack(logits), data.labels[image_indexes]).backward()
            optimizer.step()
            if is_tip:
                scheduler.step()
    for name, expected in parameters.items():
        assert not expected.equal(initial_parameters[0][name])
        torch.testing.assert_close(result.parameters[name], expected.detach(), atol=1e-5, rtol=1e-3)

    scorer, images = Scorer(result.class_features, LOGIT_SCALE), data.views[:, 0]
    serialized = Classifier(
        CLASS_NAMES, encoder.build_spec(), scorer, result.parameters, adapter=result.adapter
    ).to_bytes()
    expected = torch.stack(
        [
            compute_reference_logits(result.adapter, features, result.parameters, data, encoder.network)
            for features in images
        ]
    )
    actual = compute_probabilities(images, Classifier.from_bytes(serialized).build_scorer(CPU))
    torch.testing.assert_close(actual, expected.softmax(1), atol=1e-5, rtol=1e-3)


def test_tip_adapter_keys_are_mean_views(data):
    total = data.views[4].sum(0)
    torch.testing.assert_close(TipAdapter().fit_features(data).parameters["keys"][4], total / total.norm())


@parametrize_learner
def test_interrupted_training_resumes_exactly(learner, data, monkeypatch):
    class InterruptingCheckpoints(Checkpoints):
        remaining_saves = 4

        def save(self, chunks):
            super().save(chunks)
            self.remaining_saves -= 1
            if not self.remaining_saves:
                raise KeyboardInterrupt

    expected, saves = learner.fit_features(data), []
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        learner.fit_features(
            replace(data, checkpoints=InterruptingCheckpoints(data.checkpoints.store, "checkpoints"))
        )
    monkeypatch.setattr(data.checkpoints, "save", saves.append)
    resumed = learner.fit_features(data)
    assert len(saves) == 3 * math.ceil(9 / learner.batch_size) - 4
    assert resumed.losses == expected.losses
    assert all(tensor.equal(expected.parameters[name]) for name, tensor in resumed.parameters.items())


def test_few_shot_samples_are_seeded_nested_and_omit_conflicting_duplicates():
    images = pl.DataFrame(
        {"path": list(map(str, range(41))), "digest": [f"d{index % 40}" for index in range(41)]}
    )
    truth = images.select("path", label=pl.Series(["a"] * 20 + ["b"] * 21))

    def sample_rows(k, seed=0):
        return set(sample_few_shot(images, truth, k, seed).select("path", "label").rows())

    assert sorted(label for _, label in sample_rows(2)) == ["a", "a", "b", "b"]
    assert sample_rows(2) < sample_rows(5) != sample_rows(5, seed=1)
    assert {path for path, _ in sample_rows("all")} == set(map(str, range(1, 40)))
