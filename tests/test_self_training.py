"""PEST's equations, each baseline's loss and the trainer, against independently computed values."""

import copy
import math
import random
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional as F

from ovda.classifier.scores import Scorer
from ovda.encoders.encoder import load_encoder
from ovda.errors import LabelCollapseError, OvdaError
from ovda.images.loader import ImageLoader
from ovda.images.randaugment import OPERATIONS, apply_rand_augment
from ovda.labeling.centroids import (
    initialize_centroids,
    predict_fused_labels,
    predict_nearest_centroid,
    update_centroids_ema,
)
from ovda.labeling.collapse import compute_effective_class_count, has_collapsed
from ovda.learners.self_training.batches import shuffle_batches
from ovda.learners.self_training.cbst import Cbst
from ovda.learners.self_training.crst import Crst
from ovda.learners.self_training.data import EncoderTrainingData, Labels
from ovda.learners.self_training.description_filter import find_fitting_descriptions
from ovda.learners.self_training.masked_student import create_block_mask
from ovda.learners.self_training.must import Must
from ovda.learners.self_training.optimizer import compute_layer_depths, compute_schedule_factor
from ovda.learners.self_training.pest import Pest
from ovda.learners.self_training.shot import Shot
from ovda.learners.self_training.st import SelfTraining
from ovda.learners.self_training.state import INITIAL_PASS_EPOCH
from ovda.learners.self_training.step import accumulate_gradients
from ovda.learners.self_training.trainer import Trainer
from ovda.store.checkpoints import Checkpoints
from ovda.store.store import Store

ALGORITHMS = [Pest, SelfTraining, Cbst, Crst, Shot, Must]
RESNET = {"layers": [1, 1, 1, 1], "width": 16, "image_size": 64, "patch_size": None}


def create_unit_rows(*rows):
    return F.normalize(torch.tensor(rows, dtype=torch.float), dim=-1)


def test_centroids_match_hand_computed_values():
    head, views = torch.eye(3), create_unit_rows([4, 3, 0], [4, 0, 3], [0, 1, 0])
    initial = initialize_centroids(
        [views[:1], views[1:]], head
    )  # Eq. 5; no image is assigned to the third class
    torch.testing.assert_close(initial, create_unit_rows([8, 3, 3], [0, 1, 0], [8, 8, 3]))
    updated = update_centroids_ema(2 * head, [views[:1], views[2:]], head, 0.75)  # Eq. 6
    torch.testing.assert_close(updated, torch.tensor([[1.5 + 0.2, 0.15, 0], [0, 1.75, 0], [0, 0, 2]]))


def test_fused_labels_match_hand_computed_values():
    image = torch.tensor([[1.0, 0]])

    def predict_label(text_cosines, centroid_cosines):
        head, centroids = (
            torch.tensor([[cosine, 0] for cosine in cosines]) for cosines in (text_cosines, centroid_cosines)
        )
        return int(predict_fused_labels(image, head, centroids))

    assert predict_label([0.30, 0.28], [0.8, 0.9]) == 1  # Eq. 7: 0.240 against 0.252
    assert predict_label([0.30, 0.26], [0.8, 0.9]) == 0
    assert predict_label([-0.9, 0.1], [-0.9, 0.1]) == 1
    assert predict_label([-0.9, -0.1], [-0.9, -0.1]) == 1


@given(st.integers(0, 999), st.integers(1, 30), st.integers(2, 5), st.sampled_from([0.1, 0.2, 0.35, 1.0]))
def test_cbst_labels_match_reference(seed, image_count, class_count, portion):
    torch.manual_seed(seed)
    probabilities = (2 * torch.randn(image_count, class_count)).softmax(1)
    thresholds = []
    for label in range(class_count):
        confidences = sorted((row[label] for row in probabilities if row.argmax() == label), reverse=True)
        thresholds.append(
            confidences[max(1, round(portion * 100) * len(confidences) // 100) - 1] if confidences else 1
        )
    ratios = [[row[label] / thresholds[label] for label in range(class_count)] for row in probabilities]
    labels = Cbst(portion=portion).label_dataset(None, probabilities, 0)
    assert labels.classes.tolist() == [row.index(max(row)) for row in ratios]
    assert labels.selected.tolist() == [bool(max(row) >= 1) for row in ratios]


def test_cbst_portion_grows_to_its_maximum():
    assert [Cbst().get_portion(round_index) for round_index in (0, 3, 9)] == pytest.approx([0.2, 0.35, 0.5])


@given(st.integers(0, 999), st.integers(3, 20), st.integers(2, 5))
def test_shot_labels_match_reference(seed, image_count, class_count):
    torch.manual_seed(seed)
    features = F.normalize(torch.randn(image_count, 4).double())
    probabilities = (2 * torch.randn(image_count, class_count)).double().softmax(1)
    weights = probabilities
    for _ in range(2):
        centroids = {
            label: sum(w[label] * z for w, z in zip(weights, features, strict=True)) / weights[:, label].sum()
            for label in set(weights.argmax(1).tolist())
        }
        expected = [max(centroids, key=lambda c: F.cosine_similarity(z, centroids[c], 0)) for z in features]
        weights = F.one_hot(torch.tensor(expected), class_count)
    assert predict_nearest_centroid(features, probabilities).tolist() == expected


def test_losses_match_hand_computed_values():
    probabilities, label, ln2 = torch.tensor([0.5, 0.25, 0.25]), torch.tensor([1]), math.log(2)
    for algorithm, expected in (
        (Pest(), 2 * ln2),
        (SelfTraining(), 2 * ln2),
        (Cbst(), 2 * ln2),
        (Crst(), 2 * ln2 + 0.1 * 5 / 3 * ln2),
        (Shot(), 1.5 * ln2 + 0.3 * 2 * ln2),
        (Must(), 2 * ln2),
    ):
        assert float(algorithm.compute_image_losses(probabilities.log()[None], label)) == pytest.approx(
            expected, abs=1e-4
        )
    assert float(Shot().compute_batch_loss(probabilities, {})) == pytest.approx(-1.5 * ln2, abs=1e-4)
    assert float(Must().compute_batch_loss(probabilities, {})) == pytest.approx(5 / 3 * ln2)

    buffers, skewed = {}, torch.tensor([3.0, 1]).repeat(256) / 1024
    Must().compute_batch_loss(skewed, buffers)  # with 512 classes, the mean spans two batches
    assert float(Must().compute_batch_loss(skewed.flip(0), buffers)) == pytest.approx(2 * 9 * ln2)
    assert [Must().get_teacher_momentum(step_count) for step_count in (0, 250, 900)] == pytest.approx(
        [0.99, 0.9949, 0.9998]
    )


def test_collapse_is_relative_to_initial_labels():
    def create_labels(*counts):
        return torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))

    assert compute_effective_class_count(create_labels(5, 0, 5, 5)) == pytest.approx(3)
    assert has_collapsed(create_labels(90, 5, 5, 0, 0), create_labels(20, 20, 20, 20, 20))
    assert has_collapsed(create_labels(97, 3), create_labels(50, 50))
    assert not has_collapsed(create_labels(97, 3), create_labels(96, 4))
    assert not has_collapsed(create_labels(33, 33, 34, 0, 0), create_labels(30, 30, 30, 5, 5))
    assert not has_collapsed(create_labels(9), create_labels(9))


@given(st.integers(1, 200), st.integers(1, 70), st.integers(0, 9))
def test_epoch_has_each_image_once_in_balanced_batches(image_count, batch_size, epoch):
    batches = shuffle_batches(torch.arange(image_count), batch_size, 0, epoch)
    assert sorted(torch.cat(batches).tolist()) == list(range(image_count))
    assert max(map(len, batches)) <= min(batch_size, min(map(len, batches)) + 1)


def test_rand_augment_is_seeded(sample):
    image = Image.open(next((sample / "Bag").iterdir())).convert("RGB")
    image = Image.merge(
        "RGB",
        [
            band.point(lambda level, gain=gain: 30 + level * gain // 4)
            for gain, band in enumerate(image.split(), 1)
        ],
    )
    assert len({operation(image, 0.3).tobytes() for operation in OPERATIONS}) == len(OPERATIONS)
    views = [apply_rand_augment(image, 0.9, random.Random(seed)).tobytes() for seed in (*range(200), 7)]
    assert views[-1] == views[7]
    # Each of two operations is skipped half the time, and one in 14 is the identity.
    assert views.count(image.tobytes()) / 200 == pytest.approx((0.5 + 0.5 / 14) ** 2, abs=0.1)
    assert [apply_rand_augment(image, 0.3, random.Random(seed)).tobytes() for seed in range(9)] != views[:9]


def test_masks_are_whole_blocks():
    mask = create_block_mask((14, 14), 2, 0.1, "seed").view(14, 14)
    assert int(mask.sum()) == 5 * 4
    assert mask.equal(mask[::2, ::2].repeat_interleave(2, 0).repeat_interleave(2, 1))


@pytest.fixture(scope="module")
def save_model(save_random_model):
    """Saves each architecture once."""
    directories = {}

    def save_architecture(vision):
        if repr(vision) not in directories:
            directories[repr(vision)] = save_random_model(vision=vision)
        return directories[repr(vision)]

    return save_architecture


@pytest.fixture
def create_data(save_model, sample, tmp_path):
    """Builds data of 12 images and a small random model. The head is three of the images' features."""

    def build_data(vision=None):
        encoder = load_encoder(save_model(vision), torch.device("cpu"))
        torch.manual_seed(0)
        for layer in encoder.network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.weight.uniform_(0.5, 1.5)
                layer.running_mean.normal_(0, 0.1)
                layer.running_var.uniform_(0.5, 2)
        files = [
            str(file)
            for name in ("Bag", "Sneaker", "Trouser")
            for file in sorted((sample / name).iterdir())[:4]
        ]
        head = torch.zeros(3, 32)
        data = EncoderTrainingData(
            digests=files,
            read_image=lambda file: (sample / file).read_bytes(),
            features=head,
            initial_labels=torch.zeros(12, dtype=torch.long),
            template_embeddings=head,
            prompt_scorer=Scorer(head[None], encoder.logit_scale),
            encoder=encoder,
            seed=0,
            mixed_precision=False,
            loader=ImageLoader(2),
            checkpoints=Checkpoints(Store(str(tmp_path)), "checkpoints"),
        )
        features = Trainer(SelfTraining(), data).encode_plain_views()
        head = features[::4]
        return replace(
            data,
            features=features,
            initial_labels=(features @ head.T).argmax(1),
            template_embeddings=head,
            prompt_scorer=Scorer(head[None], encoder.logit_scale),
        )

    return build_data


def load_first_batch(trainer):
    with torch.no_grad():
        trainer.algorithm.start_epoch(trainer)
    return next(trainer.load_batches([torch.arange(12)], trainer.algorithm.get_view_kinds(), 0))


def compute_reference_loss(trainer, visual, batch, labels):
    """Return the algorithm's loss on the unsplit batch, computed with open_clip's encoder."""
    student, algorithm_class = trainer.student, type(trainer.algorithm)
    images, auxiliary_loss = student.normalize_pixels(batch.views[:, 0]), 0
    if algorithm_class is Must:
        masks = torch.stack([create_block_mask((4, 4), 2, 0.3, seed) for seed in batch.seeds]).view(-1, 4, 4)
        outputs = []
        with (
            visual.conv1.register_forward_hook(
                lambda *hook_arguments: torch.where(
                    masks[:, None], student.mask_token.view(-1, 1, 1), hook_arguments[2]
                )
            ),
            visual.transformer.register_forward_hook(
                lambda *hook_arguments: outputs.append(hook_arguments[2])
            ),
        ):
            features = F.normalize(visual(images))
        for image_index, row, column in masks.nonzero().tolist():
            token = student.patch_norm(outputs[0][image_index, 1 + 4 * row + column])
            pixels = images[image_index, :, 8 * row : 8 * row + 8, 8 * column : 8 * column + 8].flatten()
            error = (student.decoder_weight @ token + student.decoder_bias - pixels).abs().mean()
            distance = (F.normalize(token @ visual.proj, dim=0) - features[image_index]).square().sum()
            auxiliary_loss = auxiliary_loss + (error + 0.2 * distance) / masks.sum()
    else:
        features = F.normalize(visual(images))
    logits = student.logit_scale * features @ student.head.T
    probabilities, selected = logits.softmax(1), (logits[labels.selected], labels.classes[labels.selected])
    if algorithm_class is Crst:
        return 1.1 * F.cross_entropy(*selected, label_smoothing=0.1 / 1.1)
    if algorithm_class is Shot:
        entropies = [-(p * (p + 1e-5).log()).sum(-1).mean() for p in (probabilities, probabilities.mean(0))]
        return entropies[0] - entropies[1] + 0.3 * F.cross_entropy(*selected)
    return F.cross_entropy(*selected) + (
        auxiliary_loss - probabilities.mean(0).log().mean() if algorithm_class is Must else 0
    )


@pytest.mark.parametrize(
    ("algorithm_class", "vision"),
    [*((algorithm_class, None) for algorithm_class in ALGORITHMS), (Shot, RESNET)],
)
def test_micro_batches_match_reference_loss_and_gradients(create_data, algorithm_class, vision):
    trainer = Trainer(
        Must(mask_size=16, mask_ratio=0.3) if algorithm_class is Must else algorithm_class(),
        create_data(vision),
    )
    trainer.micro_batch_size, batch = 5, load_first_batch(trainer)
    labels = Labels(
        torch.arange(12) % 3, torch.ones(12), torch.arange(12) >= (0 if algorithm_class is Shot else 3)
    )
    visual = copy.deepcopy(trainer.student.visual)
    expected = compute_reference_loss(trainer, visual, batch, labels)
    gradients = torch.autograd.grad(expected, list(visual.parameters()))
    assert float(accumulate_gradients(trainer.algorithm, trainer, batch, labels)) == pytest.approx(
        expected.item(), rel=1e-4
    )
    actual_gradient = torch.cat([tensor.grad.flatten() for tensor in trainer.student.visual.parameters()])
    expected_gradient = torch.cat([tensor.flatten() for tensor in gradients])
    assert (actual_gradient - expected_gradient).norm() < 1e-3 * expected_gradient.norm()


@pytest.mark.parametrize("vision", [None, RESNET])
def test_mixed_precision_approximates_fp32_gradients(create_data, vision):
    data, gradients = create_data(vision), []
    for mixed_precision in (False, True):
        trainer = Trainer(SelfTraining(), replace(data, mixed_precision=mixed_precision))
        labels = Labels.from_classes(torch.zeros(12, dtype=torch.long), torch.ones(12, 3))
        accumulate_gradients(trainer.algorithm, trainer, load_first_batch(trainer), labels)
        gradients.append(
            torch.cat([parameter.grad.flatten() for parameter in trainer.student.visual.parameters()])
        )
    assert not gradients[0].equal(gradients[1])
    assert F.cosine_similarity(*gradients, dim=0) > 0.95


def test_finished_trainer_has_no_reference_cycle(create_data):
    trainer = Trainer(Pest(epochs=1, learning_rate=1e-6), create_data(None))
    trainer.train(lambda epoch: None)
    optimizer = weakref.ref(trainer.optimizer)
    del trainer
    assert optimizer() is None


def encode_strong_views(trainer, batch):
    """Return the features of each strong view in `batch`, from open_clip's untrained encoder."""
    visual, kinds = trainer.data.encoder.network.visual, trainer.algorithm.get_view_kinds()
    pixels = [batch.views[:, index] for index, kind in enumerate(kinds) if kind == "strong"]
    return [F.normalize(visual(trainer.student.normalize_pixels(view))) for view in pixels]


@pytest.fixture
def described_data(create_data):
    """Data whose text centroids differ from its template embeddings."""
    data = create_data()
    return replace(data, prompt_scorer=data.prompt_scorer._replace(class_features=data.features[None, 1::4]))


@pytest.mark.parametrize("head_source", ["prompts", "templates"])
def test_pest_step_updates_centroids_and_teacher_but_not_the_shared_encoder(described_data, head_source):
    data = described_data
    text_centroids, visual = data.prompt_scorer.class_features[0], data.encoder.network.visual
    head = data.template_embeddings if head_source == "templates" else text_centroids
    trainer = Trainer(Pest(views=3, centroid_momentum=0.9, head=head_source, batch_size=5), data)
    batch, initial_projection = load_first_batch(trainer), visual.proj.clone()
    [initial_batch] = trainer.load_batches([torch.arange(12)], ["strong"] * 3, INITIAL_PASS_EPOCH)
    initial_features = F.normalize(
        visual(trainer.student.normalize_pixels(initial_batch.views.flatten(0, 1)))
    )
    initial_centroids = initialize_centroids([initial_features], head) + text_centroids
    torch.testing.assert_close(trainer.buffers["centroids"], initial_centroids)
    views = encode_strong_views(trainer, batch)
    trainer.train_step(batch, 1e-3)

    assert len(views) == 3
    torch.testing.assert_close(
        trainer.buffers["centroids"], update_centroids_ema(initial_centroids, views, head, 0.9)
    )
    assert trainer.history.get_labels(0).classes.equal(
        predict_fused_labels(data.features, head, trainer.buffers["centroids"])
    )
    assert not trainer.student.visual.proj.equal(initial_projection)
    torch.testing.assert_close(
        trainer.teacher.visual.proj, 0.99 * initial_projection + 0.01 * trainer.student.visual.proj
    )
    torch.testing.assert_close(trainer.student.head.data, head)
    assert visual.proj.equal(initial_projection)


def test_pest_without_augmented_views_takes_the_centre_crops(described_data):
    data = described_data
    trainer = Trainer(Pest(views=0, centroid_momentum=0.5, head="templates"), data)
    trainer.train_step(load_first_batch(trainer), 1e-5)
    image_centroids = initialize_centroids([data.features], data.template_embeddings)
    expected = image_centroids + 0.5 * data.prompt_scorer.class_features[0]
    torch.testing.assert_close(trainer.buffers["centroids"], expected)


@pytest.mark.parametrize(("vision", "language"), [(True, True), (True, False), (False, True)])
def test_pest_without_temporal_ensemble_uses_only_the_present_batch(described_data, vision, language):
    data = described_data
    pest = Pest(vision_ensemble=vision, language_ensemble=language, temporal_ensemble=False, head="templates")
    trainer = Trainer(pest, data)
    pest.start_epoch(trainer)
    for batch in trainer.load_batches(torch.arange(12).split(6), pest.get_view_kinds(), 0):
        views, features = encode_strong_views(trainer, batch), data.features[batch.image_indexes]
        expected = vision * initialize_centroids(views, data.template_embeddings)
        expected += language * data.prompt_scorer.class_features[0]
        assert len(views) == (2 if vision else 1)
        torch.testing.assert_close(pest._update_centroids(trainer, batch, features), expected)


def test_st_equals_pest_without_its_ensembles(create_data):
    data, settings = create_data(), {"learning_rate": 1e-6, "batch_size": 5, "head": "templates"}
    bare_pest = Pest(vision_ensemble=False, language_ensemble=False, temporal_ensemble=False, **settings)
    students = [
        Trainer(learner, data).train(lambda _: None) for learner in (SelfTraining(**settings), bare_pest)
    ]
    torch.testing.assert_close(*(student.state_dict() for student in students), rtol=0, atol=0)


def test_st_labels_with_the_student_only_without_momentum(create_data):
    data = create_data()
    for momentum in (0, 0.99):
        trainer = Trainer(SelfTraining(momentum=momentum), data)
        trainer.student.visual.proj.data.neg_()
        labels = trainer.algorithm.label_batch(trainer, load_first_batch(trainer))
        assert labels.classes.equal(data.initial_labels) == bool(momentum)


def test_schedule_warms_up_linearly_and_decays_by_cosine():
    factors = [compute_schedule_factor(step / 6, (step + 1) / 6, 0.5) for step in range(6)]
    assert factors == pytest.approx([1 / 3, 2 / 3 * 0.933, 0.75, 0.5, 0.25, 0.067], abs=1e-3)
    assert compute_schedule_factor(0, 0.1, 0) == 1


@pytest.mark.parametrize(
    ("vision", "expected"),
    [
        (None, {"conv1.weight": 4, "class_embedding": 4, "transformer.resblocks.2.ln_1.bias": 1, "proj": 0}),
        (RESNET, {"conv1.weight": 5, "layer1.0.conv1.weight": 4, "attnpool.c_proj.weight": 0}),
    ],
)
def test_layer_decay_scales_the_update_by_depth(create_data, vision, expected):
    """Adam's first update of a weight is the learning rate times the gradient's sign."""
    trainer = Trainer(SelfTraining(layer_decay=0.5, weight_decay=0), create_data(vision))
    trainer.train_step(load_first_batch(trainer), 1e-2)
    for name, depth in expected.items():
        update = trainer.student.visual.get_parameter(
            name
        ) - trainer.data.encoder.network.visual.get_parameter(name)
        assert update.abs().max().item() == pytest.approx(1e-2 * 0.5**depth, rel=0.01), name


def test_layer_depths_of_timm_and_unknown_networks():
    trunk = ["pos_embed", "blocks.0.norm1.bias", "blocks.1.norm1.bias", "norm.bias", "attn_pool.latent"]
    assert compute_layer_depths(["head", *(f"visual.trunk.{name}" for name in trunk)]) == [0, 3, 2, 1, 0, 0]
    assert compute_layer_depths(["visual.first.weight", "visual.second.weight"]) == [0, 0]


@given(st.integers(0, 999), st.integers(1, 9))
def test_fitting_descriptions_match_reference(seed, image_count):
    torch.manual_seed(seed)
    features, descriptions, templates = (F.normalize(torch.randn(count, 3)) for count in (image_count, 6, 4))
    expected = [
        any(all(image @ description > image @ template for template in templates) for image in features)
        for description in descriptions
    ]
    assert find_fitting_descriptions(features, descriptions, templates).tolist() == expected


def test_must_trains_with_no_label_above_threshold(create_data):
    trainer = Trainer(Must(threshold=1), create_data())
    trainer.train_step(load_first_batch(trainer), 1e-5)
    assert not trainer.history.get_labels(0).selected.any()
    assert math.isfinite(trainer.history.summarize_epoch(0).loss)
    assert not trainer.student.head.equal(trainer.data.template_embeddings)


@pytest.mark.parametrize("algorithm_class", ALGORITHMS)
def test_training_resumes_exactly_from_any_step(create_data, algorithm_class, monkeypatch):
    monkeypatch.setattr("ovda.learners.self_training.checkpointer.CHUNK_BYTES", 500_000)
    data, train_step = create_data(), Trainer.train_step
    settings = {"portion": 0.6} if issubclass(algorithm_class, Cbst) else {}
    algorithm = algorithm_class(epochs=3, batch_size=5, learning_rate=1e-6, checkpoint_seconds=0, **settings)
    uninterrupted, summaries = Trainer(algorithm, data), []
    uninterrupted.train(summaries.append)
    data.checkpoints.discard()

    stepped_trainers = []

    def interrupt_after_first_step(trainer, *arguments):
        if trainer in stepped_trainers:
            raise KeyboardInterrupt
        stepped_trainers.append(trainer)
        train_step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "train_step", interrupt_after_first_step)
    for _ in range(uninterrupted.history.count_steps() - 1):
        with pytest.raises(KeyboardInterrupt):
            Trainer(algorithm, data).train(lambda _: None)
    resumed, resumed_summaries = Trainer(algorithm, data), []
    assert resumed.history.count_steps() == uninterrupted.history.count_steps() - 1
    resumed.train(resumed_summaries.append)
    torch.testing.assert_close(
        resumed.student.state_dict(), uninterrupted.student.state_dict(), rtol=0, atol=0
    )
    torch.testing.assert_close(resumed_summaries, summaries, rtol=0, atol=0)


def test_non_finite_loss_raises_before_the_update(create_data):
    trainer = Trainer(SelfTraining(), create_data())
    trainer.student.logit_scale, initial_projection = math.inf, trainer.student.visual.proj.clone()
    with pytest.raises(OvdaError, match="diverged at step 1"):
        trainer.train(lambda _: None)
    assert trainer.student.visual.proj.equal(initial_projection)


def test_final_check_detects_collapse_that_teacher_labels_miss(create_data):
    with pytest.raises(LabelCollapseError, match="in its last epoch"):
        Trainer(Pest(learning_rate=1.0, momentum=1, epochs=1, batch_size=4), create_data()).train(
            lambda _: None
        )
