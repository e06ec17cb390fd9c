"""The methods that train the image encoder, through the command."""

import json
import socket
from pathlib import Path

import polars as pl
import pytest
import torch
from conftest import CLASSES, Output, Result
from forked_command import ForkedCommand
from polars.testing import assert_frame_equal
from safetensors.torch import load_file

import ovda as package

MANIFEST = """
data: photos
method: pest
classes:
  - {name: Bag, descriptions: [a handbag with a strap.]}
  - {name: Sneaker, descriptions: [a low sports shoe with laces.]}
  - {name: Trouser, descriptions: [a pair of long trousers., jeans with two legs.]}
"""


def read_shown_table(ovda, *arguments):
    output = ovda("show", *arguments, "--json")
    assert output.code == 0, output.err
    return pl.DataFrame(json.loads(output.out)["rows"])


def test_pest_with_real_weights_is_accurate(photos, adapt):
    Path("set.yaml").write_text(MANIFEST)
    result = adapt("set.yaml", "--method", "pest", "--model", "ViT-B-32", "--set", "train.epochs=1")
    assert result["metrics"]["accuracy"] > 0.9


def test_pest_records_its_epochs_and_saves_a_standalone_classifier(photos, adapt, ovda):
    Path("set.yaml").write_text(MANIFEST)
    result = adapt("set.yaml", "--method", "pest")
    assert len(result.read_table("prompts")) == 3 + 4
    assert result.get_stage("predict")["encoded"] == 18

    history, second_epoch = read_shown_table(ovda, "train"), read_shown_table(ovda, "train", "--epoch", 2)
    assert history["epoch"].to_list() == [1, 2]
    assert history["class_counts"][1].to_list() == [(second_epoch["label"] == name).sum() for name in CLASSES]
    assert (
        history["changed"][1]
        == (second_epoch["label"] != read_shown_table(ovda, "train", "--epoch", 1)["label"]).mean()
    )
    accuracy = (second_epoch["path"].str.split("/").list.first() == second_epoch["label"]).mean()
    assert read_shown_table(ovda, "evaluate", "--curve")["accuracy"][2] == pytest.approx(accuracy)
    output = ovda("show", "train", "--epoch", 3)
    assert output.code == 2
    assert "epoch 3" in output.err

    labels = result.read_table("predict")
    assert not labels["confidence"].equals(labels["zero_shot_confidence"])
    standalone = package.load(result["classifier"]).predict([photos / path for path in labels["path"]])
    assert [prediction.label for prediction in standalone] == labels["label"].to_list()
    assert [prediction.confidence for prediction in standalone] == pytest.approx(
        labels["confidence"].to_list(), abs=0.02
    )


@pytest.mark.parametrize("method", ["st", "cbst", "crst", "shot", "must"])
def test_each_baseline_runs_and_is_cached(photos, adapt, small_pest, method):
    options = [photos, *small_pest, "--method", method, "--set", "train.epochs=3"]
    result = adapt(*options)
    assert result.ran[-4:] == ["pseudo-label", "train", "predict", "evaluate"]
    assert len(result.read_table("train")) == 3
    assert package.load(result["classifier"]).encoder_weights
    assert adapt(*options, "--set", "train.checkpoint_seconds=1").ran == []


def test_training_ignores_true_labels_and_test_images(photos, adapt, copy_images, small_pest):
    copy_images(Path("split/train"), slice(4))
    copy_images(Path("split/test"), slice(4, 6))
    first = adapt("split", *small_pest)
    for old_name, new_name in (("Bag", "Spare"), ("Trouser", "Bag"), ("Spare", "Trouser")):
        Path("split/train", old_name).rename(Path("split/train", new_name))
    copy_images(Path("split/test"), slice(6, 7))
    rerun = adapt("split", *small_pest)
    assert "train" not in rerun.ran
    assert rerun.get_stage("predict")["encoded"] == 3
    uncached = adapt("split", *small_pest, "--store", "other")
    assert Path(uncached["classifier"]).read_bytes() == Path(first["classifier"]).read_bytes()


@pytest.mark.parametrize("fusion", ["uniform", "two-step", "weighted", "vote"])
def test_zero_shot_and_st_support_each_fusion(photos, adapt, small_pest, fusion):
    templates = ["a photo of a {}.", "a {}", "the {}, in grey."]
    options = [
        photos,
        *(f"--template={template}" for template in templates),
        f"--set=prompts.fusion={fusion}",
    ]
    result = adapt(*options, "--method", "zero-shot", "--model", "ViT-B-32")
    assert result["metrics"]["accuracy"] > 0.9
    labels = result.read_table("predict")
    assert labels["confidence"].equals(labels["zero_shot_confidence"]) == (fusion == "uniform")
    [standalone] = package.load(result["classifier"]).predict(photos / labels["path"][0])
    assert standalone.confidence == pytest.approx(labels["confidence"][0], abs=0.02)

    options += [*small_pest, "--method=st", "--set=train.batch_size=18", "--set=encode.precision=fp32"]
    trained = adapt(*options)
    assert trained.read_table("train")["changed"][0] == 0  # step 1 predicts with the fused prompts


def test_must_rejects_a_resnet_with_cached_features(photos, adapt, ovda, save_random_model):
    resnet = save_random_model({"layers": [1, 1, 1, 1], "width": 16, "image_size": 64, "patch_size": None})
    adapt(photos, "--method", "zero-shot", "--model", resnet, "--set", "encode.precision=fp32")
    output = ovda("adapt", photos, "--method", "must", "--model", resnet, "--set", "encode.precision=fp32")
    assert output.code == 2
    assert f"must masks a standard ViT's patches, but {resnet} has another architecture" in output.err


def test_collapse_fails_the_flow_and_keeps_epoch_labels(photos, ovda, tiny_clip, prefect_server):
    from prefect import get_client
    from prefect.client.schemas.sorting import FlowRunSort

    options = [
        "--method",
        "st",
        "--model",
        tiny_clip,
        "--set=train.learning_rate=0.1",
        "--set=train.momentum=0",
    ]
    output = ovda("adapt", photos, *options, "--out", "labels.csv")
    with get_client(sync_client=True) as client:
        [flow_run] = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
    assert flow_run.state_name == "Collapsed"
    assert output.code == 1
    assert "Training collapsed in epoch 2" in output.err
    assert "failed in train" in ovda("status").out
    assert not Path("labels.csv").exists()
    assert not list(Path(".ovda/stages/train").rglob("*classifier*"))
    assert len(list(Path(".ovda/stages/train").rglob("*epoch-?.parquet"))) == 2


def run_two_ranks(*arguments):
    """Emulate torchrun with a rendezvous on loopback, because its own listens on every interface."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    _rendezvous = torch.distributed.TCPStore(
        "127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    environment = {
        "TORCHELASTIC_RUN_ID": "test",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
    }
    command = ["adapt", *arguments, "--json"]
    with (
        ForkedCommand(*command, environment=environment | {"RANK": "0"}) as main_process,
        ForkedCommand(*command, environment=environment | {"RANK": "1"}) as worker,
    ):
        main_output, worker_output = Output(*main_process.wait()), Output(*worker.wait())
    assert (main_output.code, worker_output.code) == (0, 0), main_output.err + worker_output.err
    assert worker_output.out == ""
    return Result(json.loads(main_output.out))


# With a batch size of 1, rank 0 has an empty shard.
@pytest.mark.parametrize(("method", "batch_size"), [("pest", 9), ("shot", 9), ("must", 1)])
def test_two_processes_match_one(photos, adapt, small_pest, tiny_clip, method, batch_size):
    options = [photos, *small_pest, "--method", method, "--set", f"train.batch_size={batch_size}"]
    options += ["--model", tiny_clip, "--set", "encode.precision=fp32"]
    single, distributed = adapt(*options, "--store", "one"), run_two_ranks(*options)
    for stage in ("train", "predict"):
        assert_frame_equal(distributed.read_table(stage), single.read_table(stage), rel_tol=1e-3)

    initial_projection = load_file(Path(tiny_clip, "open_clip_model.safetensors"))["visual.proj"]
    updates = [
        load_file(result["classifier"])["visual.proj"] - initial_projection
        for result in (single, distributed)
    ]
    assert (updates[0] - updates[1]).norm() < 0.01 * updates[0].norm()
