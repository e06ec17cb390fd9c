"""Files that c894d18 wrote (format 1) still open, and give the outputs that were recorded with them.

`fixtures/format-1/generate.py` describes the archive. Import only the public interface here. If a test
fails, fix the reader; do not regenerate the archive.
"""

import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from release_fixture import CLIP_MODEL, LLM_PORT, extract_workspace, run_json, serve_chat, use_workspace
from ruamel.yaml import YAML

import ovda as ovda_package

pytestmark = pytest.mark.xdist_group("prefect_server")

CLASSIFIER_KINDS = [
    *("zero-shot-uniform", "zero-shot-weighted", "zero-shot-vote"),
    *("consensus-with-vision", "consensus-clip-only", "soft-prompts"),
    *("residual-adapter", "cache-adapter", "conditional-adapter", "trained-encoder", "must"),
]
CURRENT_KIND = "consensus-with-vision"
CURRENT_POINTER = "store/current/shop/consensus.json"
ENCODING_STAGES = ("encode-images", "encode-views")
TOLERANCE = 1e-4  # Covers fp32 rounding differences between CPUs.


@pytest.fixture(scope="module")
def shared_directory(tmp_path_factory):
    return extract_workspace(tmp_path_factory.mktemp("format-1"))


@pytest.fixture(scope="module")
def expected(shared_directory):
    return json.loads((shared_directory / "expected.json").read_text())


@pytest.fixture
def shared_workspace(shared_directory):
    """For tests that do not write to the workspace."""
    with use_workspace(shared_directory):
        yield


@pytest.fixture
def workspace(tmp_path):
    with use_workspace(extract_workspace(tmp_path)):
        yield


def assert_contains(actual, expected, location="output"):
    """Assert equality, except that dicts may have additional keys and floats may differ by `TOLERANCE`."""
    if isinstance(expected, dict):
        assert actual.keys() >= expected.keys(), location
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=TOLERANCE), location
    else:
        assert actual == expected, location


def assert_predictions(classifier_location, expected_run):
    rows = expected_run["predictions"]
    paths = [Path("unseen", row["path"]) for row in rows]
    predictions = ovda_package.load(classifier_location).predict(paths)
    assert_contains(predictions, [[row["label"], row["confidence"]] for row in rows])


def get_run_id(expected, state):
    [run_id] = [run["run"] for run in expected["status"] if run["state"] == state]
    return run_id


def get_encoded_counts(result):
    """Return the number of images encoded by each image-encoding stage of an `adapt` result."""
    return [stage["encoded"] for stage in result["stages"] if stage["stage"] in ENCODING_STAGES]


def read_store_files():
    return {path: path.read_bytes() for path in Path("store").rglob("*") if path.is_file()}


def test_status_lists_every_run(shared_workspace, expected):
    assert {run["state"] for run in expected["status"]} == {"complete", "held", "failed"}
    fields = ("run", "dataset", "method", "model", "state", "created", "current", "error", "metrics")
    expected_runs = [{field: run[field] for field in fields} for run in expected["status"]]
    assert_contains(run_json("status")["runs"], expected_runs)


def test_status_of_a_manifest_reads_the_stored_runs(workspace):
    states = {stage["stage"]: stage["state"] for stage in run_json("status", "shop.yaml")["stages"]}
    assert states["index"] == "stale"  # Extraction changed the ctime of the images.
    assert list(states)[-1] == "evaluate"


@pytest.mark.parametrize("kind", CLASSIFIER_KINDS)
def test_show_returns_the_recorded_tables(shared_workspace, expected, kind):
    run = expected["runs"][kind]
    assert {"index", "prompts", "predict", "evaluate"} <= run["tables"].keys()
    for query, rows in run["tables"].items():
        assert_contains(run_json("show", *query.split(), "--run", run["run"])["rows"], rows, query)


@pytest.mark.parametrize("kind", CLASSIFIER_KINDS)
def test_classifier_file_gives_the_recorded_predictions(shared_workspace, expected, kind):
    run = expected["runs"][kind]
    assert_predictions(run["classifier"], run)
    assert_contains(
        run_json("predict", run["classifier"], "unseen", "--top-k", 3)["rows"], run["predictions"]
    )


@pytest.mark.parametrize("kind", CLASSIFIER_KINDS)
def test_new_export_gives_the_recorded_predictions(shared_workspace, expected, kind, tmp_path):
    run = expected["runs"][kind]
    run_json("export", tmp_path / "export", "--run", run["run"])
    assert_predictions(tmp_path / "export", run)


def test_released_export_needs_no_store_or_hub_cache(workspace, expected):
    shutil.rmtree("store")
    shutil.rmtree("hub")
    assert_predictions("export", expected["runs"][CURRENT_KIND])


@pytest.mark.parametrize("kind", [CURRENT_KIND, "soft-prompts", "trained-encoder"])
def test_report_includes_every_labelled_image(shared_workspace, expected, kind, tmp_path):
    run = expected["runs"][kind]
    run_json("report", "--run", run["run"], "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [row["path"] for row in run["tables"]["predict"] if row["path"] not in page] == []
    assert page.count("data:image/") >= len(run["tables"]["predict"])


def test_moved_store_resolves_its_current_run(tmp_path, expected):
    with use_workspace(extract_workspace(tmp_path, relocate=False)):
        assert_predictions(CURRENT_POINTER, expected["runs"][CURRENT_KIND])
        assert_predictions("store", expected["runs"][CURRENT_KIND])


def test_promote_accepts_the_held_run_and_rolls_back(workspace, expected):
    current_run, held_run_id = expected["runs"][CURRENT_KIND], get_run_id(expected, "held")
    assert run_json("show", "predict", "--run", held_run_id, "--against", current_run["run"])["rows"]
    for run_id in (held_run_id, expected["first_run"], current_run["run"]):
        run_json("promote", run_id)
        assert json.loads(Path(CURRENT_POINTER).read_text())["run"] == run_id
    assert_predictions(CURRENT_POINTER, current_run)


def test_failed_run_is_readable_but_cannot_be_promoted(workspace, expected, ovda):
    run_id = get_run_id(expected, "failed")
    index_rows = expected["runs"]["must"]["tables"]["index"]
    expected_rows = [{"path": row["path"], "digest": row["digest"]} for row in index_rows]
    assert_contains(run_json("show", "index", "--run", run_id)["rows"], expected_rows)
    output = ovda("promote", run_id)
    assert (output.code, "has no result" in output.err) == (2, True)


def test_gc_dry_run_recognizes_the_files_in_use(workspace):
    files = read_store_files()
    assert run_json("gc", "--dry-run", "--days", 36_500)["removed_files"] == 0
    totals = run_json("gc", "--dry-run", "--days", 0, "--keep", 100)["folders"]
    assert sum(total["files"] for total in totals.values()) == len(files)
    for directory in ("views", "descriptions", "models", "current", "new"):
        assert totals[directory]["removed_files"] == 0, directory
    # With `--keep 0`, only the current run keeps files alive.
    totals = run_json("gc", "--dry-run", "--days", 0, "--keep", 0)["folders"]
    for directory in ("features", "stages/train", "stages/predict"):
        assert totals[directory]["removed_files"] < totals[directory]["files"], directory
    assert totals["stages/predict"]["removed_files"] > 0
    assert read_store_files() == files


def test_manifest_run_reuses_all_image_features(workspace, expected):
    run = expected["runs"][CURRENT_KIND]
    # The release had another solver, so its labels may differ by more than the manifest allows.
    manifest = Path("shop.yaml")
    manifest.write_text(manifest.read_text().replace("max_changed: 0.1", "max_changed: 0.3"))
    result = run_json("adapt", manifest)
    assert get_encoded_counts(result) == [0, 0, 0]
    assert (result["dataset"], result["skipped"]) == ("shop", 1)
    assert json.loads(Path(CURRENT_POINTER).read_text())["run"] == result["run"]
    # Two images were added to the test split after the recorded run.
    expected_paths = {row["path"] for row in run["tables"]["predict"] + expected["new_labels"]}
    predictions = pl.read_parquet(result["predictions"])
    assert set(predictions["path"]) == expected_paths
    zero_shot_labels = dict(predictions.select("path", "zero_shot_label").rows())
    assert all(zero_shot_labels[row["path"]] == row["zero_shot_label"] for row in run["tables"]["predict"])
    assert_contains(run_json("show", "prompts")["rows"], run["tables"]["prompts"])


def test_upl_run_reuses_all_augmented_views(workspace, expected):
    run = expected["runs"]["soft-prompts"]
    # The recorded selection: the fixture's own logit scale ranked the images differently.
    run_json("show", "pseudo-label", "--run", run["run"], "--out", "selection.csv")
    arguments = [*run["arguments"], "--set=labels.source=selection.csv"]
    shutil.rmtree("store/stages")  # The feature parts must be found without the records of the stages.
    assert get_encoded_counts(run_json("adapt", *arguments, "--until", "encode-views")) == [0, 0]


def test_cached_descriptions_need_no_request(workspace, expected):
    run = expected["runs"]["trained-encoder"]
    shutil.rmtree("store/stages")
    with serve_chat(LLM_PORT) as server:
        run_json("adapt", *run["arguments"], "--set=prompts.context_classes=0", "--until", "prompts")
    assert server.requests == []
    assert_contains(run_json("show", "prompts")["rows"], run["tables"]["prompts"])


def test_predict_flow_reuses_its_stored_labels(workspace, expected, prefect_server):
    result = ovda_package.flows.predict("shop.yaml", out="new.parquet")
    assert (result["run"], result["encoded"]) == (expected["runs"][CURRENT_KIND]["run"], 0)
    assert len(expected["new_labels"]) == 2
    assert_contains(pl.read_parquet("new.parquet").to_dicts(), expected["new_labels"])


def test_corrections_from_the_report_find_renamed_images(workspace, expected):
    assert Path("corrections.csv").read_bytes().startswith(b'\xef\xbb\xbfpath,label,digest\r\n"train/')
    recorded_rows = expected["runs"][CURRENT_KIND]["tables"]["pseudo-label"]
    corrected_rows = [row for row in recorded_rows if row["known"]]
    assert len(corrected_rows) == 3
    Path("renamed").mkdir()
    for index, row in enumerate(corrected_rows):
        shutil.copy(Path("photos", row["path"]), f"renamed/{index}.png")
    result = run_json(
        *("adapt", "renamed", "--classes", "Bag,SKU-7,Trouser", "--corrections", "corrections.csv"),
        *("--method", "zero-shot", "--model", CLIP_MODEL, "--set", "encode.precision=fp32"),
    )
    assert pl.read_parquet(result["predictions"]).select("path", "label", "known").rows() == [
        (f"{index}.png", row["label"], True) for index, row in enumerate(corrected_rows)
    ]


def test_released_deployments_keep_their_entrypoints_and_schedules(workspace):
    deployments = YAML(typ="safe").load(Path("prefect.yaml"))["deployments"]
    flows = [pkgutil.resolve_name(deployment["entrypoint"]) for deployment in deployments]
    assert flows == [ovda_package.flows.adapt, ovda_package.flows.predict]
    for flow, deployment in zip(flows, deployments, strict=True):
        assert flow.validate_parameters(deployment["parameters"]).keys() >= {"source", "store"}

    fields = ("name", "schedules", "concurrency_limit")
    expected_deployments = [{field: deployment[field] for field in fields} for deployment in deployments]
    assert_contains(run_json("deploy", "shop.yaml")["deployments"], expected_deployments)


@pytest.fixture(scope="module")
def default_models_store(tmp_path_factory):
    """Initially empty, so that the keys are computed from the weights."""
    return tmp_path_factory.mktemp("store")


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_default_models_keep_their_feature_cache_keys(
    shared_directory, expected, default_models_store, precision
):
    """A changed key would make every user encode every image again."""
    store = default_models_store
    run_json(
        *("adapt", shared_directory / "unseen", "--classes", "Bag,Sneaker", "--teacher", "ViT-B-32"),
        *(f"--set=encode.precision={precision}", "--until", "encode-images", "--store", store),
    )
    assert expected["real_models"][precision].keys() == {"ViT-B-32", "facebook/dinov2-small"}
    for model, recorded in expected["real_models"][precision].items():
        rows = run_json("show", "encode-images", "--model", model, "--store", store)["rows"]
        [row] = [row for row in rows if row["digest"] == recorded["digest"]]
        assert Path(row["part"]).parent == Path("features", recorded["key"]), model
        # Features under one key must be interchangeable. int8 rounding depends on the CPU.
        features = pl.read_parquet(store / row["part"])["features"][row["row"]]
        assert np.dot(features, recorded["features"]) > {"fp32": 0.9999, "int8": 0.98}[precision], model
