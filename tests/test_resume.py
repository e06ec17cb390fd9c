"""Runs that are killed with SIGKILL resume to the result of an uninterrupted run."""

import json
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

from conftest import QUICK_UPL
from forked_command import ForkedCommand
from polars.testing import assert_frame_equal

from ovda.learners.frozen import trainer

EPOCHS = 20
CHECKPOINT_PATTERN = "stages/train/*/checkpoints/*.json"


def kill_after_write(pattern, *arguments):
    """Start `adapt`, and kill it once a non-empty file in the store matches `pattern`."""
    with ForkedCommand("adapt", *QUICK_UPL, *arguments) as command:
        deadline = time.monotonic() + 180
        while not has_written(pattern):
            assert command.process.is_alive(), command.wait()
            assert time.monotonic() < deadline
            time.sleep(0.002)


def has_written(pattern):
    with suppress(FileNotFoundError):  # a newer checkpoint replaced it
        return any(file.stat().st_size for file in Path(".ovda").glob(pattern))
    return False


def test_killed_upl_run_resumes_exactly(photos, copy_images, adapt, ovda, tiny_clip, monkeypatch):
    copy_images(photos, slice(40))
    options = [photos, "--model", tiny_clip, "--set=encode.part_size=4", f"--set=train.epochs={EPOCHS}"]
    expected = adapt(*options, "--store", "expected")

    kill_after_write("features/*/*.json", *options)
    status = json.loads(ovda("status", *QUICK_UPL, *options, "--json").out)
    assert [stage["state"] for stage in status["stages"][:3]] == ["done", "done", "unfinished"]
    encoded_count = adapt(*options, "--until", "encode-images").get_stage("encode-images")["encoded"]
    assert 0 < encoded_count <= 120 - 4

    kill_after_write(CHECKPOINT_PATTERN, *options)
    update_parameters = Mock(wraps=trainer.update_parameters)
    monkeypatch.setattr(trainer, "update_parameters", update_parameters)
    resumed = adapt(*options)
    assert resumed.ran == ["train", "predict", "evaluate"]
    assert 0 < update_parameters.call_count < EPOCHS
    assert_frame_equal(resumed.read_table("predict"), expected.read_table("predict"), check_exact=True)


def test_killed_encoder_training_resumes_exactly(photos, adapt, small_pest):
    options = [photos, *small_pest, "--set", "train.epochs=12", "--set", "train.checkpoint_seconds=0"]
    expected = adapt(*options, "--store", "expected")
    kill_after_write("stages/train/*/*epoch-2.parquet", *options)
    assert list(Path(".ovda").glob(CHECKPOINT_PATTERN))
    resumed = adapt(*options)
    assert resumed.ran == ["train", "predict", "evaluate"]
    assert Path(resumed["classifier"]).read_bytes() == Path(expected["classifier"]).read_bytes()
    assert_frame_equal(resumed.read_table("predict"), expected.read_table("predict"), check_exact=True)
    assert not list(Path(".ovda").glob(CHECKPOINT_PATTERN))
