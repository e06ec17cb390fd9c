import gc
import json
import logging
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
from hypothesis import settings

from ovda.cli.main import main
from ovda.flows import launcher
from ovda.runs.executor import Executor, execute_plan
from ovda.sample import unpack_sample

# Before Prefect or an S3 client is imported: nobody's own profile, server or credentials are used.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "OVDA_", "AWS_"))]:
    del os.environ[name]
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="ovda-tests-")
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
os.environ["OVDA_RETRY_SECONDS"] = "0"
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # busy-waiting threads starve concurrent tests
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

gc.set_threshold(50_000)  # as the command does
logging.getLogger("ovda").propagate = False  # `main` sets this too late for `caplog` in the first test

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

CLASSES = ["Bag", "Sneaker", "Trouser"]
QUICK_UPL = [
    *("--method", "upl", "--set", "labels.k=3", "--set", "train.prompts=2", "--set", "train.length=4"),
    *("--set", "train.epochs=2", "--set", "train.views=2"),
]
needs_namespaces = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rnm", "true"]).returncode != 0,
    reason="needs Linux user namespaces",
)


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="record the results of changed versions")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, start the slowest tests first, and only one Prefect server."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    for item in items:
        if "prefect_server" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("prefect_server"))


def pytest_unconfigure():
    shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_server():
    """The URL of a real Prefect server on loopback, which flows in this process use."""
    from prefect.settings import get_current_settings
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=120):
        yield get_current_settings().api.url


@pytest.fixture(scope="session", autouse=True)
def keep_encoders_loaded():
    """Otherwise each tiny model would evict a pretrained one, which takes seconds to load."""
    from ovda.encoders import encoder

    encoder._load_cached = cache(encoder._load_cached.__wrapped__)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return unpack_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture
def copy_images(sample):
    def copy_files(target, indexes, classes=CLASSES):
        for name in classes:
            (target / name).mkdir(parents=True, exist_ok=True)
            for file in sorted((sample / name).iterdir())[indexes]:
                shutil.copy(file, target / name)
        return target

    return copy_files


@pytest.fixture
def photos(tmp_path, monkeypatch, copy_images):
    """Six images of each class in `photos/`, within an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return copy_images(Path("photos"), slice(6))


class Output(NamedTuple):
    code: int
    out: str
    err: str


class Result(dict):
    """What `adapt --json` printed."""

    @property
    def ran(self):
        return [stage["stage"] for stage in self["stages"] if stage["state"] == "ran"]

    def get_stage(self, name):
        [stage] = [stage for stage in self["stages"] if stage["stage"] == name]
        return stage

    def read_table(self, name):
        file = Path(self.get_stage(name)["url"])
        return pl.read_parquet(next(file.parent.glob("*s.parquet")) if name == "train" else file)


@pytest.fixture(scope="session", autouse=True)
def prefect_launcher():
    """Makes `ovda adapt` run its stages without Prefect, and returns the function that this replaces."""
    run_flow, launcher.run_flow = (
        launcher.run_flow,
        lambda run: execute_plan(Executor().prepare_models(run), Executor()),
    )
    return run_flow


@pytest.fixture(autouse=True)
def use_prefect_if_requested(request, prefect_launcher):
    """A test that requests `prefect_server` runs the real flow."""
    with pytest.MonkeyPatch.context() as patch:  # the shared `monkeypatch` would outlive other fixtures
        if "prefect_server" in request.fixturenames:
            patch.setattr(launcher, "run_flow", prefect_launcher)
        yield


@pytest.fixture
def ovda(capsys):
    def run_command(*arguments):
        capsys.readouterr()
        code = main([str(word) for word in arguments])
        return Output(code, *capsys.readouterr())

    return run_command


@pytest.fixture
def run_json(ovda):
    def run_command(*arguments):
        output = ovda(*arguments, "--json")
        assert output.code == 0, output.err
        return json.loads(output.out)

    return run_command


@pytest.fixture
def adapt(run_json, tiny_clip):
    """A short UPL run on `tiny_clip`. Later options, such as `--model ViT-B-32`, override these."""

    def run_adapt(*arguments):
        return Result(run_json("adapt", *QUICK_UPL, "--model", tiny_clip, *arguments))

    return run_adapt


@pytest.fixture(scope="session")
def save_random_model(tmp_path_factory):
    """Saves a small model with random weights, as open_clip would."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    def save_model(vision=None, text=None, preprocess=None, **overrides):
        config = {
            "embed_dim": 32,
            "vision_cfg": {"image_size": 32, "layers": 3, "width": 64, "patch_size": 8} | (vision or {}),
            "text_cfg": {"context_length": 32, "width": 32, "heads": 2, "layers": 2} | (text or {}),
        } | overrides
        directory = tmp_path_factory.mktemp("model")
        model_config = {"model_cfg": config, "preprocess_cfg": preprocess or {}}
        (directory / "open_clip_config.json").write_text(json.dumps(model_config))
        torch.manual_seed(0)
        model = open_clip.create_model(f"local-dir:{directory}", pretrained_text=False)
        save_file(model.state_dict(), directory / "open_clip_model.safetensors")
        return str(directory)

    return save_model


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    """The directory of a small DINOv2 with random weights, for `encode.vision`."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=56, patch_size=28
    )
    Dinov2Model(config).save_pretrained(directory := tmp_path_factory.mktemp("dinov2"))
    return str(directory)


@pytest.fixture(scope="session")
def small_pest(save_random_model):
    """Options for PEST on a small random model, at a rate that cannot collapse it."""
    settings = ["prompts.source=templates", "train.batch_size=9", "train.learning_rate=1e-6"]
    return ["--method", "pest", "--model", save_random_model(), *(f"--set={setting}" for setting in settings)]


@pytest.fixture(scope="session")
def tiny_clip(save_random_model, sample):
    """A small random model whose last layer is fitted, so that it tells `CLASSES` apart."""
    import numpy as np
    import torch
    from safetensors.torch import load_file, save_file

    from ovda.encoders.encoder import load_encoder
    from ovda.encoders.image import get_pixel_statistics
    from ovda.images.transforms import decode_views

    file = Path(save_random_model(), "open_clip_model.safetensors")
    model = load_encoder(str(file.parent), torch.device("cpu"))
    files = [path for name in CLASSES for path in sorted((sample / name).iterdir())[-30:]]
    pixels = np.stack(
        [decode_views(path.read_bytes(), "", [0], model.preprocessing).pixels[0] for path in files]
    )
    mean, std = get_pixel_statistics(model.preprocessing, model.device)
    model.network.visual.proj = None
    inputs = model.network.visual((torch.from_numpy(pixels).permute(0, 3, 1, 2) - mean) / std)
    names = model.text_tower.encode([f"a photo of a {name}." for name in CLASSES]).repeat_interleave(30, 0)
    fitted = torch.linalg.solve(inputs.T @ inputs + torch.eye(64), inputs.T @ names)
    save_file(
        load_file(file) | {"visual.proj": fitted.contiguous()}, temporary_path := file.with_suffix(".draft")
    )
    temporary_path.replace(file)
    return str(file.parent)
