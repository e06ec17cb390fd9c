"""Results do not depend on a checkpoint's logit scale, its hub branch, or a classifier's machine."""

import hashlib
import json
import math
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from conftest import CLASSES
from huggingface_hub import constants, file_download, hf_hub_download
from safetensors.torch import load_file, save_file

import ovda as package
from ovda.encoders.encoder import unload_encoders

WEIGHTS = "open_clip_model.safetensors"
OLD_COMMIT, NEW_COMMIT = "a" * 40, "b" * 40
HUB_OPTIONS = ["--method", "zero-shot", "--model", "hf-hub:org/model"]


def test_results_do_not_depend_on_the_stored_logit_scale(photos, adapt, tiny_clip):
    tables = []
    for scale in (14.28, 100):
        directory = shutil.copytree(tiny_clip, Path(f"scale-{scale}"))
        weights = load_file(Path(tiny_clip, WEIGHTS)) | {"logit_scale": torch.tensor(math.log(scale))}
        save_file(weights, directory / WEIGHTS)
        options = ["--method", "consensus", "--set=encode.vision=none", "--background", "other"]
        tables.append(adapt(photos, "--model", directory, *options).read_table("predict"))
    assert tables[0].equals(tables[1])


def test_classes_with_equal_tokens_are_refused_before_any_stage(photos, ovda, adapt, save_random_model):
    model = save_random_model(text={"tokenizer_kwargs": {"clean": "canonicalize"}})  # SigLIP's text cleaning
    options = [photos, "--method", "zero-shot", "--model", model, "--classes", "Java,C++,C#"]
    output = ovda("adapt", *options)
    assert (output.code, "'C++' and 'C#' give the same tokens" in output.err) == (2, True)
    assert not Path(".ovda/stages").exists()
    Path("prompts.json").write_text('{"C#": ["the logo of C sharp."]}')
    assert adapt(*options, "--set=prompts.source=prompts.json")["labelled"] == 18


def test_fp16_classifier_uses_the_precision_of_this_cpu(photos, adapt):
    result = adapt(photos, "--method", "zero-shot", "--set=encode.device=cpu")
    native = package.load(result["classifier"])
    from_gpu = replace(native, model=native.model.model_copy(update={"precision": "fp16"}))
    files = sorted(photos.glob("*/*"))
    assert from_gpu.predict(files, "cpu") == native.predict(files, "cpu")


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        *_, revision, filename = self.path.split("/")
        commit = self.server.main if revision == "main" else revision
        data = Path(self.server.commits[commit], filename).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        data = self.do_HEAD()
        self.wfile.write(b"" if self.server.is_broken else data)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_clip, save_random_model, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.commits = {OLD_COMMIT: tiny_clip, NEW_COMMIT: save_random_model()}
        server.main, server.is_broken = OLD_COMMIT, False
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    unload_encoders()


def test_recorded_revision_is_used_after_main_changes(photos, adapt, hub, copy_images, tmp_path):
    result = adapt(photos, *HUB_OPTIONS)
    files, expected = sorted(photos.glob("*/*")), result.read_table("predict")["label"].to_list()
    assert set(expected) == set(CLASSES)
    hub.main = NEW_COMMIT
    for filename in (WEIGHTS, "open_clip_config.json"):
        hf_hub_download("org/model", filename)

    classifier = package.load(result["classifier"])
    without_revision = replace(classifier, model=classifier.model.model_copy(update={"revision": None}))
    assert [prediction.label for prediction in without_revision.predict(files)] == expected
    shutil.rmtree(tmp_path / "hub")
    assert [prediction.label for prediction in classifier.predict(files)] == expected
    pinned_result = adapt(
        photos, *HUB_OPTIONS, "--model", f"hf-hub:org/model@{OLD_COMMIT}", "--store", "other"
    )
    assert pinned_result.read_table("predict")["label"].to_list() == expected
    assert adapt(copy_images(photos, slice(6, 7)), *HUB_OPTIONS).get_stage("encode-images")["encoded"] == 3


def test_broken_download_is_retried_and_recorded(photos, ovda, prefect_server, hub, caplog, monkeypatch):
    monkeypatch.setattr(file_download, "time", type("NoDelay", (), {"sleep": lambda _: None}))
    hub.is_broken = True
    output = ovda("adapt", photos, *HUB_OPTIONS)
    assert (output.code, "The model hf-hub:org/model" in output.err) == (1, True)
    assert "will be tried again" in caplog.text
    [run] = json.loads(ovda("status", "--json").out)["runs"]
    assert (run["state"], "did not download" in run["error"]) == ("failed", True)
