"""Every command, flag, setting, manifest key, column, JSON key and Python name in the docs of c894d18.

The lists are frozen: additions to the interface pass, and removals or changed defaults fail. Import only the
public interface here.
"""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from PIL import Image
from release_fixture import (
    CLIP_MODEL,
    TEACHER_MODEL,
    VISION_MODEL,
    extract_workspace,
    format_settings,
    run_command,
    run_json,
    serve_chat,
    use_workspace,
)
from ruamel.yaml import YAML
from safetensors import safe_open

import ovda as ovda_package
from ovda.cli.main import main
from ovda.errors import InputError

pytestmark = pytest.mark.xdist_group("prefect_server")

JOB_FLAGS = (
    "--classes --template --method --model --teacher --set --corrections --truth --background --seed "
    "--sample --root --out --until --refresh"
)
FLAGS_BY_COMMAND = {
    "adapt": JOB_FLAGS,
    "status": JOB_FLAGS,
    "show": "--run --dataset --out --csv --class --selected --min-confidence --max-confidence --changed "
    "--disagree --wrong --against --review --epoch --words --confusion --curve --skipped",
    "report": "--run --dataset --out",
    "predict": "--top-k --out",
    "export": "--run --dataset --onnx --images",
    "compare": f"{JOB_FLAGS} --table --sweep --seeds --per-class --ray",
    "deploy": "--root --work-pool --work-queue --job-variable --tag --concurrency-limit",
    "serve": "--root --port",
    "promote": "",
    "gc": "--dry-run --keep --days",
    "demo": "--sample --folder",
}
FLAG_DEFAULTS = [
    ("gc", "--keep", "3"),
    ("gc", "--days", "7"),
    ("serve", "--port", "4200"),
    ("demo", "--folder", "ovda-demo"),
    ("report", "--out", "ovda-report.html"),
]
STAGES = "index prompts encode-images encode-text pseudo-label encode-views train predict evaluate"

# Each setting maps to (documented default, another valid value).
SOFT_PROMPT_SETTINGS = {
    "train.prompts": (16, 2),
    "train.length": (16, 2),
    "train.position": ("end", "middle"),
    "train.epochs": (50, 1),
    "train.batch_size": (32, 2),
    "train.learning_rate": (0.002, 0.1),
}
FROZEN_ENCODER_SETTINGS = {"train.views": (16, 2), "labels.k": (16, "all")}
PSEUDO_LABEL_SETTINGS = FROZEN_ENCODER_SETTINGS | {"labels.source": ("top-k", "all")}
SUPERVISED_SETTINGS = FROZEN_ENCODER_SETTINGS | {"labels.source": ("truth", "all")}
COCOOP_SETTINGS = {"train.epochs": (10, 1), "train.batch_size": (1, 2), "train.learning_rate": (0.002, 0.1)}
CLIP_ADAPTER_SETTINGS = {
    "train.ratio": (0.2, 0.5),
    "train.epochs": (200, 1),
    "train.batch_size": (32, 2),
    "train.learning_rate": (0.002, 0.1),
}
TIP_ADAPTER_SETTINGS = {"train.alpha": (2, 3), "train.beta": (1, 3)}
TIP_ADAPTER_F_SETTINGS = TIP_ADAPTER_SETTINGS | {
    "train.epochs": (20, 1),
    "train.batch_size": (256, 2),
    "train.learning_rate": (0.001, 0.1),
}
ENCODER_TRAINING_SETTINGS = {
    "train.epochs": (2, 1),
    "train.batch_size": (64, 2),
    "train.learning_rate": (1e-5, 0.1),
    "train.weight_decay": (0.05, 0),
}
CBST_SETTINGS = ENCODER_TRAINING_SETTINGS | {
    "train.epochs": (8, 1),
    "train.round_epochs": (2, 1),
    "train.portion": (0.2, 0.3),
    "train.portion_step": (0.05, 0.1),
    "train.most_portion": (0.5, 0.6),
}
SETTINGS_BY_METHOD = {
    "consensus": {"train.decay": (0.03, 0.1)},
    "zero-shot": {
        "encode.precision": ("auto", "fp16"),
        "encode.frame": ("centre", "whole"),
        "prompts.source": ("templates", "llm"),
        "prompts.fusion": ("uniform", "two-step"),
    },
    "upl": PSEUDO_LABEL_SETTINGS | SOFT_PROMPT_SETTINGS,
    "upl-cocoop": PSEUDO_LABEL_SETTINGS | COCOOP_SETTINGS,
    "upl-clip-adapter": PSEUDO_LABEL_SETTINGS | CLIP_ADAPTER_SETTINGS,
    "upl-tip-adapter-f": PSEUDO_LABEL_SETTINGS | TIP_ADAPTER_F_SETTINGS,
    "coop": SUPERVISED_SETTINGS | SOFT_PROMPT_SETTINGS | {"train.prompts": (1, 2), "train.epochs": (200, 1)},
    "cocoop": SUPERVISED_SETTINGS | COCOOP_SETTINGS,
    "clip-adapter": SUPERVISED_SETTINGS | CLIP_ADAPTER_SETTINGS,
    "tip-adapter": SUPERVISED_SETTINGS | TIP_ADAPTER_SETTINGS,
    "tip-adapter-f": SUPERVISED_SETTINGS | TIP_ADAPTER_F_SETTINGS,
    "pest": ENCODER_TRAINING_SETTINGS
    | {
        "prompts.source": ("llm", "templates"),
        "prompts.count": (8, 2),
        "prompts.fusion": ("two-step", "uniform"),
        "train.language_ensemble": ("true", "false"),
        "train.vision_ensemble": ("true", "false"),
        "train.temporal_ensemble": ("true", "false"),
        "train.views": (2, 3),
        "train.centroid_momentum": (0.99, 0.5),
        "train.momentum": (0.99, 0.5),
    },
    "st": ENCODER_TRAINING_SETTINGS,
    "cbst": CBST_SETTINGS,
    "crst": CBST_SETTINGS | {"train.smoothing": (0.1, 0.2)},
    "shot": ENCODER_TRAINING_SETTINGS | {"train.round_epochs": (1, 2), "train.label_weight": (0.3, 0.5)},
    "must": ENCODER_TRAINING_SETTINGS
    | {
        "train.threshold": (0.7, 0.5),
        "train.mask_ratio": (0.1, 0.5),
        "train.mask_size": (32, 8),
        "train.fairness_weight": (1, 2),
        "train.alignment_weight": (0.2, 1),
    },
}
ONE_EPOCH = "--set=train.epochs=1"
SUPERVISED_METHODS = "coop cocoop clip-adapter tip-adapter tip-adapter-f"
SETTING_CHOICES = {
    "labels.source": "top-k threshold all consensus truth",
    "train.position": "end middle front",
    "encode.precision": "auto fp32 bf16 fp16 int8",
    "encode.frame": "centre whole",
    "encode.device": "auto cpu cuda cuda:1 mps",
    "encode.vision": "facebook/dinov2-base none",
    "encode.ray": "auto 127.0.0.1:6379",
    "prompts.fusion": "uniform two-step weighted vote",
}
# These settings are in no cache key.
RUNTIME_SETTINGS = {
    "encode.device": "cpu",
    "encode.batch_size": 3,
    "encode.workers": 1,
    "encode.part_size": 2048,
    "prompts.timeout": 60,
    "prompts.retries": 5,
    "train.checkpoint_seconds": 120,
}

ADAPT_KEYS = (
    "run dataset method supervised model store classifier predictions out current images labelled skipped "
    "trust stages metrics"
)
METRIC_KEYS = (
    "accuracy accuracy_interval top5_accuracy mean_per_class_accuracy zero_shot_accuracy "
    "zero_shot_accuracy_interval zero_shot_top5_accuracy zero_shot_mean_per_class_accuracy "
    "pseudo_label_accuracy all_pseudo_label_accuracy scored corrected"
)
PREDICTION_COLUMNS = "path label confidence zero_shot_label zero_shot_confidence known digest"
FEATURE_COLUMNS = "digest view checksum part row skipped"
# (method, stage, table name): columns. The file name of a table ends in "-NAME.parquet".
COLUMNS_BY_TABLE = {
    ("upl", "index", "index"): "path digest split skipped",
    ("upl", "index", "truth"): "path truth",
    ("upl", "prompts", "prompts"): "label prompt",
    ("upl", "prompts", "templates"): "label prompt",
    ("upl", "encode-text", "text"): "label prompt features",
    ("upl", "encode-images", "features"): FEATURE_COLUMNS,
    ("upl", "encode-views", "views"): FEATURE_COLUMNS,
    ("upl", "pseudo-label", "pseudo-labels"): "path label confidence selected rank runner_up "
    f"runner_up_confidence vote_{CLIP_MODEL} review known digest",
    ("upl", "train", "losses"): "epoch loss",
    ("upl", "train", "vocabulary"): "prompt position words distance",
    ("upl", "predict", "predictions"): f"{PREDICTION_COLUMNS} top5 zero_shot_top5",
    ("upl", "predict", "corrections"): "path label digest",
    ("upl", "evaluate", "per-class"): "label predicted zero_shot_predicted selected seems_absent true "
    "accuracy zero_shot_accuracy pseudo_label_accuracy",
    ("upl", "evaluate", "confusion"): "truth label images zero_shot_images",
    ("consensus", "pseudo-label", "scores"): "digest scores",
    ("consensus", "encode-text", "strangers"): "prompt names",
    ("consensus", "train", "fit"): "images labels_kept",
    ("consensus", "predict", "predictions"): f"{PREDICTION_COLUMNS} fits_no_class review",
    ("pest", "train", "epochs"): "epoch loss changed selected effective_classes class_counts",
    ("pest", "train", "epoch-1"): "label confidence selected digest",
    ("pest", "evaluate", "curve"): "epoch accuracy selected_accuracy",
}
COLUMNS_BY_COMPARISON_TABLE = {
    "cells": "score seconds run error",
    "summary": "row column mean spread seeds paper failed",
    "per-class": "label by",
    "curves": "epoch",
    "words": "position words",
}
SHIPPED_MANIFESTS = (
    "office31-amazon office31-dslr office31-webcam office31-synthetic office-home-art office-home-clipart "
    "office-home-product office-home-real adaptiope-product adaptiope-real adaptiope-synthetic "
    "visda-synthetic visda-real eurosat caltech101 imagenet sun397 food101 gtsrb dtd ucf101 fgvc-aircraft "
    "flowers102 oxford-pets stanford-cars caltech101-coop dtd-coop eurosat-coop flowers102-coop food101-coop "
    "oxford-pets-coop stanford-cars-coop sun397-coop ucf101-coop"
)
SHIPPED_TABLES = (
    "upl-table-1 upl-table-2 upl-table-3 upl-table-4 upl-table-5 upl-table-6 upl-table-7 upl-tables-8-9 "
    "upl-figure-5 upl-figure-6 upl-figure-7 upl-noise pest-table-2 pest-table-3 pest-table-4 pest-table-5 "
    "pest-table-6 pest-table-7 pest-table-8 pest-table-9 pest-figure-3 eurosat-results"
)
MANIFEST_KEYS = (
    "data name exclude download layout classes templates splits method model teachers background "
    "corrections truth seed settings schedule predict_schedule max_changed metric group"
)
PARAMETERS_BY_FLOW = {
    "adapt": "source classes templates method model teachers settings corrections truth background seed "
    "sample root store out until refresh",
    "compare": "sources table methods models sweep seeds per_class ray out options",
    "predict": "source method root store out",
}


@pytest.fixture(scope="module")
def workspace_directory(tmp_path_factory):
    """The released fixture's models and inputs, without its store. `small/` has 9 + 6 images."""
    directory = extract_workspace(tmp_path_factory.mktemp("interface"))
    shutil.rmtree(directory / "store")
    for split, image_count in (("train", 3), ("test", 2)):
        for class_directory in (directory / "photos" / split).iterdir():
            (target := directory / "small" / split / class_directory.name).mkdir(parents=True)
            for path in sorted(class_directory.glob("0*.png"))[:image_count]:
                shutil.copy(path, target)
    return directory


@pytest.fixture(autouse=True)
def workspace(workspace_directory):
    with use_workspace(workspace_directory):
        yield


@pytest.fixture(scope="module")
def chat_server():
    with serve_chat() as server:
        yield server


@pytest.fixture(scope="module")
def run_method(chat_server):
    """Return a function that runs a method once, and returns (arguments, result).

    For speed, training lasts one epoch and is in fp32. All other settings have their defaults.
    """
    options_by_method = {
        "consensus": ["--teacher", TEACHER_MODEL, f"--set=encode.vision={VISION_MODEL}"],
        "pest": format_settings(
            {key: chat_server.settings[key] for key in ("prompts.llm", "prompts.endpoint")}
        ),
    }
    runs = {}

    def get_run(method):
        if method not in runs:
            arguments = ["small", "--model", CLIP_MODEL, *options_by_method.get(method, [])]
            arguments += [] if method == "consensus" else ["--method", method]
            arguments += [] if method == "zero-shot" else ["--set=encode.precision=fp32"]
            arguments += [ONE_EPOCH] if "train.epochs" in SETTINGS_BY_METHOD[method] else []
            runs[method] = arguments, run_json("adapt", *arguments)
        return runs[method]

    return get_run


def assert_includes(actual_names, expected_names):
    """`expected_names` is separated by spaces."""
    assert sorted(set(expected_names.split()) - set(actual_names)) == []


def is_up_to_date(*arguments):
    return run_json("status", *arguments)["up_to_date"]


def get_help(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([command, "--help"])
    assert exit_info.value.code == 0
    return capsys.readouterr().out


def get_stage(result, name):
    """Return the entry of a stage; for an encoding stage, that of `CLIP_MODEL`."""
    stages = (stage for stage in result["stages"] if stage.get("model") in (None, CLIP_MODEL))
    return next(stage for stage in stages if stage["stage"] == name)


def read_classifier(path):
    """Return the JSON header of a classifier file, and the shapes of its tensors by name."""
    with safe_open(path, "numpy") as file:
        names = file.keys()
        return json.loads(file.metadata()["ovda"]), {name: file.get_slice(name).get_shape() for name in names}


@pytest.mark.parametrize("command", FLAGS_BY_COMMAND)
def test_command_has_its_flags(command, capsys):
    usage = get_help(command, capsys).partition("\n\n")[0]
    assert_includes(re.findall(r"--[\w-]+", usage), f"{FLAGS_BY_COMMAND[command]} --json --store")


@pytest.mark.parametrize(("command", "flag", "default"), FLAG_DEFAULTS)
def test_help_shows_the_flag_default(command, flag, default, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    description = re.search(rf"^  {flag} .*?(?=^  -|\Z)", get_help(command, capsys), re.M | re.S)[0]
    assert re.search(rf"default: {re.escape(default)}(?![\w.])", description)


@pytest.mark.parametrize("method", SETTINGS_BY_METHOD)
def test_method_has_its_settings_and_defaults(run_method, method):
    """Setting a default explicitly leaves a default run up to date, and any other value makes it stale."""
    arguments, result = run_method(method)
    assert (result["method"], result["supervised"]) == (method, method in SUPERVISED_METHODS.split())
    settings = dict(SETTINGS_BY_METHOD[method])
    if ONE_EPOCH in arguments:
        # `status` compares with the latest run, and prints the old and new values of a changed setting.
        run_json("adapt", *arguments)
        default_arguments = [argument for argument in arguments if argument != ONE_EPOCH]
        reason = get_stage(run_json("status", *default_arguments), "train")["why"]
        assert re.search(rf"train\.epochs\D+1\D+{settings.pop('train.epochs')[0]}\b", reason), reason
    assert is_up_to_date(*arguments, *format_settings({key: values[0] for key, values in settings.items()}))
    for key, (_, other_value) in settings.items():
        assert not is_up_to_date(*arguments, f"--set={key}={other_value}"), key


def test_default_confidence_threshold():
    arguments = ["small", "--model", CLIP_MODEL, "--method", "upl", "--until", "pseudo-label"]
    arguments += ["--set=labels.source=threshold", "--set=encode.precision=fp32"]
    run_json("adapt", *arguments)
    assert is_up_to_date(*arguments, "--set=labels.threshold=0.9")
    assert not is_up_to_date(*arguments, "--set=labels.threshold=0.8")


@pytest.mark.parametrize(
    ("flag", "default", "other_value"),
    [
        ("--seed", 0, 1),
        ("--template", "a photo of a {}.", "open_clip"),
        ("--teacher", CLIP_MODEL, TEACHER_MODEL),
    ],
)
def test_job_flag_defaults(run_method, flag, default, other_value):
    arguments, _ = run_method("upl")
    assert is_up_to_date(*arguments, flag, default)
    assert not is_up_to_date(*arguments, flag, other_value)


def test_default_models(run_method):
    stages = run_json("status", "small")["stages"]
    models = [stage["model"] for stage in stages if stage["stage"] == "encode-images"]
    assert models == ["ViT-B-16-SigLIP2", "facebook/dinov2-small"]
    # `status` compares with the settings of an earlier run, and prints the new value.
    arguments, _ = run_method("pest")
    run_json("adapt", *arguments)
    stages = run_json("status", "small", "--model", CLIP_MODEL, "--method", "pest")["stages"]
    assert "HuggingFaceTB/SmolLM2-1.7B-Instruct" in stages[1]["why"]


def test_model_name_forms(workspace_directory):
    names = ["RN50", "ViT-B-32:laion2b_s34b_b79k", CLIP_MODEL, str(workspace_directory / "export" / "model")]
    for name in names:
        stages = run_json("status", "small", "--method", "zero-shot", "--model", name)["stages"]
        assert {stage["model"] for stage in stages} == {None, name}


@pytest.mark.parametrize("key", SETTING_CHOICES)
def test_setting_accepts_its_choices(ovda, key):
    for value in SETTING_CHOICES[key].split():
        output = ovda("status", "small", "--model", CLIP_MODEL, "--method", "upl", f"--set={key}={value}")
        assert output.code == 0, output.err


def test_runtime_settings_invalidate_no_stage(run_method):
    arguments, _ = run_method("pest")
    assert is_up_to_date(*arguments, *format_settings(RUNTIME_SETTINGS))


def test_stage_names(run_method):
    arguments, result = run_method("upl")
    assert [stage["stage"] for stage in result["stages"]] == STAGES.split()
    for name in STAGES.split():
        stages = run_json("status", *arguments, "--until", name, "--refresh", name)["stages"]
        assert (stages[-1]["stage"], stages[-1]["state"]) == (name, "stale")
        assert run_json("show", name, "--run", result["run"])["rows"]


def test_adapt_json_keys(run_method):
    arguments, result = run_method("upl")
    assert_includes(result, ADAPT_KEYS)
    assert_includes(result["metrics"], METRIC_KEYS)
    assert (result["images"], result["labelled"], result["skipped"]) == (15, 6, 0)
    assert (result["out"], result["current"], result["trust"]) == (None, None, None)
    assert 0 <= run_method("consensus")[1]["trust"] <= 1
    for stage in result["stages"]:
        assert_includes(stage, "stage state seconds url")
    assert_includes(get_stage(result, "encode-images"), "model encoded")
    assert get_stage(result, "train")["state"] == "ran"
    assert {stage["state"] for stage in run_json("adapt", *arguments)["stages"]} == {"cached"}


@pytest.mark.parametrize(("method", "stage", "table"), COLUMNS_BY_TABLE)
def test_table_columns(run_method, method, stage, table):
    stage_directory = Path(get_stage(run_method(method)[1], stage)["url"]).parent
    path = max(stage_directory.glob(f"*-{table}.parquet"))
    assert_includes(pl.read_parquet_schema(path), COLUMNS_BY_TABLE[method, stage, table])


def test_store_layout(run_method):
    result = run_method("upl")[1]
    run_method("pest")
    assert_includes(os.listdir("store"), "stages features views descriptions models sources runs")
    stage_directory = Path(get_stage(result, "train")["url"]).parent
    assert stage_directory.parent == Path("store/stages/train").absolute()
    assert json.loads((stage_directory / "record.json").read_text())["format"] >= 1
    for stage, directory in (("encode-images", "features"), ("encode-views", "views")):
        part = Path(pl.read_parquet(get_stage(result, stage)["url"])["part"][0])
        assert part.parts[0] == directory
        assert_includes(pl.read_parquet_schema("store" / part), "digest view checksum features")


def test_classifier_format(run_method):
    header, shapes = read_classifier(run_method("upl")[1]["classifier"])
    assert_includes(header, "format classes logit_scale combine model vision adapter")
    assert_includes(header["model"], "name weights_digest config preprocessing precision")
    assert (header["combine"], header["vision"], header["adapter"]) == ("mean", None, None)
    assert (shapes["class_features"], "context" in shapes) == ([16, 3, 16], True)
    assert "visual.proj" in read_classifier(run_method("pest")[1]["classifier"])[1]
    assert read_classifier(run_method("consensus")[1]["classifier"])[0]["vision"]["name"] == VISION_MODEL
    for method, adapter in {
        "clip-adapter": "residual",
        "tip-adapter": "cache",
        "cocoop": "conditional",
    }.items():
        assert read_classifier(run_method(method)[1]["classifier"])[0]["adapter"] == adapter


@pytest.mark.parametrize(("name", "read_table"), [("a.csv", pl.read_csv), ("a.parquet", pl.read_parquet)])
def test_output_file_columns(run_method, tmp_path, name, read_table):
    result = run_json("adapt", *run_method("zero-shot")[0], "--out", tmp_path / name)
    columns = read_table(result["out"]).columns
    assert columns[:3] == ["path", "label", "confidence"]
    assert_includes(columns, PREDICTION_COLUMNS)


def test_show_filters(run_method):
    upl_result = run_method("upl")[1]

    def get_rows(*arguments, run_id=upl_result["run"]):
        return run_json("show", *arguments, "--run", run_id)["rows"]

    rows, other_run_id = get_rows("predict"), run_method("zero-shot")[1]["run"]
    threshold = sum(row["confidence"] for row in rows) / len(rows)
    predicates = {
        ("--class", "Bag"): lambda row: row["label"] == "Bag",
        ("--min-confidence", threshold): lambda row: row["confidence"] >= threshold,
        ("--max-confidence", threshold): lambda row: row["confidence"] <= threshold,
        ("--changed",): lambda row: row["label"] != row["zero_shot_label"],
        ("--against", other_run_id): lambda row: row["label"] != row["zero_shot_label"],
        ("--wrong",): lambda row: row["label"] != row["path"].split("/")[1],
    }
    for options, predicate in predicates.items():
        paths = {row["path"] for row in get_rows("predict", *options)}
        assert paths == {row["path"] for row in rows if predicate(row)}, options
    assert {row["selected"] for row in get_rows("pseudo-label", "--selected")} == {True}
    positions = [row["review"] for row in get_rows("pseudo-label", "--review") if row["review"] is not None]
    assert positions == sorted(positions) != []
    assert get_rows("index", "--skipped") == []
    for row in get_rows("pseudo-label", "--disagree", run_id=run_method("consensus")[1]["run"]):
        assert row[f"vote_{CLIP_MODEL}"] != row[f"vote_{TEACHER_MODEL}"]


def test_edited_labels_and_prompts_are_accepted(run_method, tmp_path):
    arguments, result = run_method("upl")
    labels_path, prompts_path = tmp_path / "labels.csv", tmp_path / "prompts.csv"
    run_json("show", "pseudo-label", "--selected", "--run", result["run"], "--out", labels_path)
    run_json("show", "prompts", "--run", result["run"], "--out", prompts_path)
    settings = format_settings({"labels.source": labels_path, "prompts.source": prompts_path})
    edited_result = run_json("adapt", *arguments, *settings, "--until", "pseudo-label")
    columns = pl.read_parquet_schema(get_stage(edited_result, "pseudo-label")["url"])
    assert_includes(columns, "path label confidence selected known digest")


def test_export_and_predict(run_method, ovda, tmp_path):
    directory = tmp_path / "export"
    run_json("export", directory, "--images", "--run", run_method("zero-shot")[1]["run"])
    assert_includes(os.listdir(directory), "classifier.safetensors model images README.md")
    assert (directory / "model" / "open_clip_config.json").is_file()
    assert len(list(directory.glob("images/*/test/*/*.png"))) == 6
    assert read_classifier(directory / "classifier.safetensors")[0]["model"]["name"] == "./model"
    header, *lines = ovda("predict", directory, "unseen", "--top-k", 2).out.splitlines()
    assert (header, len(lines)) == ("path,label,confidence,label_2,confidence_2", 6)


def test_status_lists_the_last_20_runs(run_method):
    arguments, _ = run_method("zero-shot")
    run_ids = [run_json("adapt", *arguments)["run"] for _ in range(21)]
    assert [run["run"] for run in run_json("status")["runs"]] == run_ids[:0:-1]


def test_compare_output_files(run_method, prefect_server):
    run_method("upl")
    run_method("st")
    arguments = ["small", "--model", CLIP_MODEL, "--method", "upl", "--method", "st", "--per-class"]
    arguments += [ONE_EPOCH, "--set=encode.precision=fp32"]
    result = run_json("compare", *arguments, "--sweep", "labels.k=16", "--seeds", 1)
    directory = Path(result["out"])
    assert directory.parent == Path("store/comparisons").absolute()
    assert_includes(os.listdir(directory), "results.md plot.png")
    for table, columns in COLUMNS_BY_COMPARISON_TABLE.items():
        assert_includes(pl.read_parquet_schema(directory / f"{table}.parquet"), columns)


def test_shipped_table_names(ovda):
    """A known table gets as far as validating `--sweep`, whose error is reported before any cell runs."""

    def get_error(table):
        output = ovda("compare", "--table", table, "--sweep", "unknown.setting=1")
        assert output.code == 2
        return output.err

    assert "unknown.setting" not in get_error("missing-table")
    assert [table for table in SHIPPED_TABLES.split() if "unknown.setting" not in get_error(table)] == []


def test_shipped_manifest_names(tmp_path):
    result = run_json("deploy", *SHIPPED_MANIFESTS.split(), "--root", "data", "--out", tmp_path / "out.yaml")
    assert [deployment["name"] for deployment in result["deployments"]] == SHIPPED_MANIFESTS.split()


def test_manifest_keys_and_current_pointer():
    manifest = YAML(typ="safe").load(Path("shop.yaml"))
    assert_includes(manifest, MANIFEST_KEYS)
    assert_includes(manifest["classes"][1], "name wording folder descriptions")
    assert_includes(manifest["schedule"], "cron timezone paused")
    list_entries = [*manifest["splits"]["train"], manifest["splits"]["test"][0]]
    assert_includes(set().union(*list_entries), "file optional key path label names separators")

    result = run_json("adapt", "shop.yaml", "--method", "zero-shot")
    assert Path(result["current"]) == Path("store/current/shop/zero-shot.json").absolute()
    pointer = json.loads(Path(result["current"]).read_text())
    assert (pointer["run"], pointer["classifier"], pointer["labels"]) == (
        result["run"],
        result["classifier"],
        result["predictions"],
    )
    assert ovda_package.load(result["current"]).classes == ["Bag", "SKU-7", "Trouser", "other"]


def test_deploy_options_and_defaults(tmp_path, workspace_directory, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_deployments(*options):
        run_json("deploy", workspace_directory / "shop.yaml", *options)
        return YAML(typ="safe").load(Path("prefect.yaml"))["deployments"]

    adapt_deployment, predict_deployment = write_deployments()
    assert (adapt_deployment["name"], predict_deployment["name"]) == ("shop", "shop-predict")
    assert adapt_deployment["concurrency_limit"]["limit"] == 1
    assert predict_deployment["schedules"] == [{"cron": "0 * * * *", "timezone": "UTC", "active": True}]
    deployment, _ = write_deployments(
        *("--work-pool", "gpu", "--work-queue", "nightly", "--tag", "vision", "--concurrency-limit", 2),
        *("--job-variable", "image=ours", "--job-variable", "env.NAME=1"),
    )
    assert deployment["work_pool"] == {
        "name": "gpu",
        "work_queue_name": "nightly",
        "job_variables": {"image": "ours", "env": {"NAME": "1"}},
    }
    assert (deployment["concurrency_limit"]["limit"], "vision" in deployment["tags"]) == (2, True)


def test_store_location_precedence(tmp_path, monkeypatch, workspace_directory):
    monkeypatch.chdir(tmp_path)

    def get_store(*options):
        deployments = run_json("deploy", workspace_directory / "shop.yaml", *options)["deployments"]
        return Path(deployments[0]["parameters"]["store"])

    monkeypatch.setenv("OVDA_STORE", "from-environment")
    assert get_store("--store", "from-flag") == tmp_path / "from-flag"
    assert get_store() == tmp_path / "from-environment"
    monkeypatch.delenv("OVDA_STORE")
    assert get_store() == tmp_path / ".ovda"


def build_prompts_arguments(store):
    return ["small", "--model", CLIP_MODEL, "--method", "pest", "--until", "prompts", "--store", store]


def test_endpoint_receives_the_domain_and_only_its_own_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OVDA_LLM_API_KEY", "endpoint-key")
    monkeypatch.setenv("OPENAI_API_KEY", "unrelated-key")
    arguments = build_prompts_arguments(tmp_path)
    with serve_chat() as server:
        run_json("adapt", *arguments, *format_settings(server.settings), "--set=prompts.domain=shop windows")
    assert len(server.requests) == 3 * 8
    assert {request["authorization"] for request in server.requests} == {"Bearer endpoint-key"}
    assert all("shop windows" in json.dumps(request["messages"]) for request in server.requests)


def test_default_request_retries_and_exit_code_of_a_failure(tmp_path):
    arguments = build_prompts_arguments(tmp_path)
    arguments += ["--classes", "Bag,Sneaker", "--set=prompts.count=1"]

    def count_attempts(*options):
        with serve_chat() as server:
            server.status_code = 503
            assert run_command("adapt", *arguments, *format_settings(server.settings), *options)[0] == 1
        return max(Counter(json.dumps(request) for request in server.requests).values())

    assert count_attempts() == (1 + 5) * count_attempts("--set=prompts.retries=0")


def test_retry_delays_variable_is_validated(prefect_server, run_method, monkeypatch, ovda):
    arguments, _ = run_method("zero-shot")
    monkeypatch.setenv("OVDA_RETRY_SECONDS", "soon")
    output = ovda("adapt", *arguments, "--refresh", "evaluate")
    assert (output.code, "OVDA_RETRY_SECONDS" in output.err) == (2, True)


def test_module_entry_point_disables_telemetry():
    """torchrun starts the command as `python -m ovda.cli`."""
    variables = {"HF_HUB_DISABLE_TELEMETRY": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    script = (
        "import atexit, os, runpy\n"
        f"atexit.register(lambda: print([os.environ[name] for name in {list(variables)}]))\n"
        "runpy.run_module('ovda.cli', run_name='__main__')"
    )
    environment = {name: value for name, value in os.environ.items() if name not in variables}
    process = subprocess.run(
        [sys.executable, "-c", script, "status", "--unknown"], env=environment, capture_output=True, text=True
    )
    assert (process.returncode, "--unknown" in process.stderr) == (2, True)
    assert process.stdout.strip() == str(list(variables.values()))


@pytest.mark.parametrize("name", PARAMETERS_BY_FLOW)
def test_flow_parameters(name):
    flow = getattr(ovda_package.flows, name)
    assert flow.name == name
    assert_includes(inspect.signature(flow.fn).parameters, PARAMETERS_BY_FLOW[name])


def test_python_interface(prefect_server):
    options = {"classes": ["Bag", "Sneaker", "Trouser"], "method": "zero-shot", "model": CLIP_MODEL}
    result = ovda_package.flows.adapt("small", **options, settings={"prompts.fusion": "uniform"})
    assert_includes(result, ADAPT_KEYS)
    with pytest.raises(InputError, match="missing-directory"):
        ovda_package.flows.adapt("missing-directory", **options)

    classifier, paths = ovda_package.load(result["classifier"]), sorted(Path("unseen").absolute().iterdir())
    label, confidence = classifier.predict(str(paths[0]))[0]
    with Image.open(paths[0]) as image:
        predictions = classifier.predict([paths[0], paths[0].as_uri(), image])
    assert [tuple(row) for row in predictions] == [(label, pytest.approx(confidence, abs=0.01))] * 3
    streamed = list(classifier.stream(paths, top_k=3))
    assert [(image, len(best)) for image, best in streamed] == [(path, 3) for path in paths]
    assert streamed[0][1][0][0] == label
