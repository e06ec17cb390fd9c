"""Cached results stay valid only while the code gives the same ones, unless a version is raised.

After raising a stage's, labeler's or learner's version, rewrite the file: `pytest THIS_FILE --record`.
"""

import json
import math
from pathlib import Path

import pytest
from release_fixture import (
    CLIP_MODEL,
    TEACHER_MODEL,
    VISION_MODEL,
    extract_workspace,
    format_settings,
    run_json,
    use_workspace,
)

from ovda.methods import METHODS
from ovda.pipeline.plan import build_plan
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run

RECORD_PATH = Path(__file__).parent / "fixtures" / "recorded_results.json"
SETTINGS = {
    "encode.precision": "fp32",
    "encode.vision": VISION_MODEL,
    "prompts.source": "templates",
    "labels.k": "all",  # a top-k selection would depend on rounding
    "train.views": 2,
    "train.prompts": 2,
    "train.length": 4,
    "train.mask_size": 8,
    "train.epochs": 2,
    "train.learning_rate": 1e-4,
}
TOLERANCE = 0.05  # in logits; it covers fp32 rounding differences between CPUs

pytestmark = pytest.mark.xdist_group("recorded_results")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with use_workspace(extract_workspace(tmp_path_factory.mktemp("recorded"))):
        yield


def compute_result(method):
    """Return the labels of unseen images, and the runner-up's log-probability, which does not saturate."""
    arguments = ["photos", "--method", method, "--model", CLIP_MODEL, "--store", "recorded"]
    arguments += ["--teacher", CLIP_MODEL, "--teacher", TEACHER_MODEL, *format_settings(SETTINGS)]
    rows = run_json("predict", run_json("adapt", *arguments)["classifier"], "unseen", "--top-k", 2)["rows"]
    return {
        "labels": [row["label"] for row in rows],
        "log_probabilities": [round(math.log(row["confidence_2"] + 1e-35), 3) for row in rows],
    }


def describe_versions(method):
    run = resolve_run(Request(source="photos", method=method, model=CLIP_MODEL))
    components = filter(None, [run.config.options.labeler, run.config.options.learner])
    stage_versions = {step.stage.name: step.stage.version for step in build_plan(run)}
    return " ".join(map(str, [*stage_versions.values(), *(component.VERSION for component in components)]))


@pytest.mark.parametrize("method", METHODS)
def test_results_change_only_with_a_version(workspace, method, request):
    records, versions, actual = (
        json.loads(RECORD_PATH.read_text()),
        describe_versions(method),
        compute_result(method),
    )
    if request.config.getoption("--record") and records.get(method, {}).get("versions") != versions:
        records[method] = {"versions": versions} | actual
        lines = (f"{json.dumps(name)}: {json.dumps(record)}" for name, record in records.items())
        RECORD_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert versions == records.get(method, {}).get("versions"), "A version changed: run with --record."
    expected = records[method]
    assert actual["labels"] == expected["labels"], "The results changed: raise a version."
    assert actual["log_probabilities"] == pytest.approx(expected["log_probabilities"], abs=TOLERANCE), (
        "The results changed: raise a version."
    )
