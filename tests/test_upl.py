"""The text tower and soft-prompt training, against reference implementations."""

import json

import open_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from ovda.encoders.encoder import load_encoder
from ovda.encoders.optimized import packing
from ovda.errors import OvdaError
from ovda.learners.frozen import soft_prompts, trainer
from ovda.learners.frozen.feature_learner import FeatureTrainingData
from ovda.learners.frozen.soft_prompts import initialize_context
from ovda.learners.frozen.trainer import shuffle_epoch
from ovda.learners.frozen.upl import Upl
from ovda.store.checkpoints import Checkpoints
from ovda.store.store import Store

CPU = torch.device("cpu")
CLASS_NAMES = ["cat", "sea or lake", "sea lion", "x ray"]


@given(st.lists(st.lists(st.integers(-2, 3), min_size=1, max_size=9), min_size=1, max_size=120))
def test_packing_preserves_sequences_and_deduplicates_prefixes(sequences):
    unpacked = []
    for pack in packing.pack_sequences(sequences, CPU):
        prefixes = [tuple(pack.tokens[row].tolist()) for row in pack.attention_mask]
        assert len(set(prefixes)) == len(prefixes)
        assert pack.positions.tolist() == [len(prefix) - 1 for prefix in prefixes]
        unpacked += [list(prefixes[end]) for end in pack.end_indexes]
    assert unpacked == sequences


@pytest.mark.parametrize(
    "config",
    [
        None,
        {"custom_text": True},
        {"custom_text": True, "text": {"no_causal_mask": True, "pool_type": "last", "proj_bias": True}},
        {"text": {"no_causal_mask": True}},
        "transformers",
    ],
    ids=["openai", "custom", "like-siglip", "like-mobileclip", "bert"],
)
@pytest.mark.parametrize("prefix_length", [4, 2, 0])
def test_soft_prompt_of_word_embeddings_matches_encode_text(
    save_random_model, tmp_path, monkeypatch, config, prefix_length
):
    monkeypatch.setattr(packing, "MAX_PACK_TOKENS", 12)
    if config == "transformers":
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert", "vocab_size": 49408} | sizes))
        config = {"text": {"hf_model_name": str(tmp_path), "hf_pooler_type": "mean_pooler"}}
    encoder = load_encoder("ViT-B-32" if config is None else save_random_model(**config), CPU)
    text_tower, phrases = encoder.text_tower, [["a", "photo", "of", "the"], ["my", "old", "blue", "toy"]]
    context = text_tower.embedding(text_tower.tokenizer([" ".join(words) for words in phrases])[:, 1:5])
    chunks = text_tower.split_chunks(
        text_tower.tokenize_with_slots(CLASS_NAMES, prefix_length, 4 - prefix_length)
    )
    features = torch.cat([encode(context) for _, encode in chunks], 1)
    for words, actual in zip(phrases, features, strict=True):
        sentences = [
            " ".join([*words[:prefix_length], name, *words[prefix_length:]]) + "." for name in CLASS_NAMES
        ]
        expected = encoder.network.encode_text(text_tower.tokenizer(sentences), normalize=True)
        torch.testing.assert_close(actual, expected, atol=2e-5, rtol=0)
        torch.testing.assert_close(text_tower.encode(sentences), expected, atol=2e-5, rtol=0)


@pytest.fixture(scope="module")
def encoder(save_random_model):
    return load_encoder(save_random_model(), CPU)


@pytest.fixture
def create_data(encoder, tmp_path):
    def build_data(directory="checkpoints", mixed_precision=False):
        views = F.normalize(torch.randn(10, 3, 32, generator=torch.Generator().manual_seed(1)), dim=2)
        checkpoints = Checkpoints(Store(str(tmp_path)), directory)
        return FeatureTrainingData(
            views,
            torch.arange(10) % 4,
            views[:4, 0],
            CLASS_NAMES,
            encoder.text_tower,
            20.0,
            7,
            mixed_precision,
            checkpoints,
        )

    return build_data


def train_reference_prompt(clip, data, upl, prompt_index):
    """Return one prompt's context and class features, from open_clip's tower and torch's scheduler."""
    tokens = open_clip.tokenize([f"{'X ' * upl.length}{name}." for name in CLASS_NAMES], 32)
    embeddings = clip.token_embedding(tokens)
    context = initialize_context(data.seed, prompt_index, upl.length, 32).requires_grad_()
    optimizer = torch.optim.SGD([context], upl.learning_rate, momentum=0.9, weight_decay=5e-4)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, upl.epochs)

    def encode_classes():
        x = torch.cat([embeddings[:, :1], context.expand(4, -1, -1), embeddings[:, 1 + upl.length :]], 1)
        x = clip.ln_final(clip.transformer(x + clip.positional_embedding, attn_mask=clip.attn_mask))
        return F.normalize(x[range(4), tokens.argmax(1)] @ clip.text_projection, dim=1)

    for epoch in range(upl.epochs):
        if epoch < 2:
            optimizer.param_groups[0]["lr"] = upl.learning_rate if epoch else 1e-5
        else:
            scheduler.step()
        order, views = shuffle_epoch(data.seed, prompt_index, epoch, 10, 3)
        for image_indexes, view_indexes in zip(
            order.split(upl.batch_size), views.split(upl.batch_size), strict=True
        ):
            logits = data.logit_scale * data.views[image_indexes, view_indexes] @ encode_classes().T
            optimizer.zero_grad()
            F.cross_entropy(logits, data.labels[image_indexes]).backward()
            optimizer.step()
    return context.detach(), encode_classes().detach()


UPL = Upl(prompts=3, length=5, epochs=4, batch_size=4, learning_rate=2e-4)


@pytest.mark.parametrize("tokens_per_pass", [1000, 50, 2], ids=["one pass", "two passes", "recomputed"])
def test_ensemble_matches_separately_trained_prompts(encoder, create_data, monkeypatch, tokens_per_pass):
    monkeypatch.setattr(soft_prompts, "CPU_TOKENS_PER_PASS", tokens_per_pass)
    result = UPL.fit_features(create_data())
    for prompt in range(UPL.prompts):
        context, features = train_reference_prompt(encoder.network, create_data(), UPL, prompt)
        assert (context - initialize_context(7, prompt, 5, 32)).abs().max() > 1e-3
        torch.testing.assert_close(result.parameters["context"][prompt], context, atol=1e-6, rtol=0)
        torch.testing.assert_close(result.class_features[prompt], features, atol=1e-4, rtol=0)
    assert result.losses[-1] < result.losses[0]


def test_mixed_precision_approximates_fp32(create_data):
    exact, mixed = (
        UPL.fit_features(create_data("a")),
        UPL.fit_features(create_data("b", mixed_precision=True)),
    )
    assert not torch.equal(exact.class_features, mixed.class_features)
    assert (exact.class_features * mixed.class_features).sum(2).min() > 0.99


@pytest.mark.parametrize("finished_steps", [1, 3, 7])
def test_training_resumes_exactly_from_any_step(create_data, monkeypatch, finished_steps):
    expected, update_parameters, step_indexes = (
        UPL.fit_features(create_data("expected")),
        trainer.update_parameters,
        [],
    )

    def update_or_interrupt(optimizer, loss_groups, step):
        step_indexes.append(step - 1)
        if len(step_indexes) == finished_steps + 1:
            raise KeyboardInterrupt
        return update_parameters(optimizer, loss_groups, step)

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(trainer, "update_parameters", update_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        UPL.fit_features(create_data())
    resumed = UPL.fit_features(create_data())
    assert step_indexes == [*range(finished_steps + 1), *range(finished_steps, 12)]
    assert torch.equal(resumed.class_features, expected.class_features)
    assert resumed.losses == expected.losses


def test_divergence_stops_training(create_data):
    with pytest.raises(OvdaError, match=r"diverged at step \d.*train\.learning_rate"):
        UPL.model_copy(update={"learning_rate": 1e30}).fit_features(create_data())


@given(st.integers(), st.integers(1, 30), st.integers(1, 6))
def test_each_image_cycles_through_all_views(seed, image_count, view_count):
    epochs = [
        torch.stack(shuffle_epoch(seed, 0, epoch, image_count, view_count), 1).tolist()
        for epoch in range(view_count)
    ]
    assert sorted(pair for epoch in epochs for pair in epoch) == [
        [image_index, view_index] for image_index in range(image_count) for view_index in range(view_count)
    ]
