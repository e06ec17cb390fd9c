"""Loads each export with its own tool's package.

These packages are large and pin their dependencies, so each runs in another interpreter. For example, set
`DATASETS_PYTHON` to a Python that has `datasets`. FiftyOne also needs its MongoDB.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from ovda.io.hashing import hash_file

PATHS = ["a.png", "a.jpg", "2024/猫/b &?#%+.png", "my-test/val2017/c.png", "__raw/test_1.png", "x/a.png"]
LOADERS = {
    "datasets": """
import datasets
splits = datasets.load_dataset("imagefolder", data_dir="out", cache_dir="cache")
assert list(splits) == ["train"], splits
assert splits["train"][0]["image"].size == (28, 28)
rows = splits["train"].cast_column("image", datasets.Image(decode=False))
result = [(row["image"]["path"], row["label"]) for row in rows]
""",
    "label_studio_sdk": """
from urllib.parse import parse_qs, urlsplit
from label_studio_sdk.label_interface import LabelInterface
interface = LabelInterface(open("out/config.xml").read())
interface.validate()
result = []
for task in json.load(open("out/tasks.json")):
    assert interface.validate_task({"data": task["data"]})  # it cannot check predictions
    [prediction] = task["predictions"]
    assert interface.validate_prediction(prediction, return_errors=True) == []
    [path] = parse_qs(urlsplit(task["data"]["image"]).query)["d"]
    result.append(("out/" + path, *prediction["result"][0]["value"]["choices"]))
""",
    "fiftyone": """
import fiftyone
dataset = fiftyone.Dataset.from_dir("out", fiftyone.types.FiftyOneImageClassificationDataset)
assert all(0 < sample.ground_truth.confidence <= 1 for sample in dataset)
result = [(sample.filepath, sample.ground_truth.label) for sample in dataset]
""",
}
FORMATS = {"datasets": "imagefolder", "label_studio_sdk": "label-studio", "fiftyone": "fiftyone"}


def require_package(package):
    variable = f"{package.upper()}_PYTHON"
    return pytest.mark.skipif(variable not in os.environ, reason=f"needs {variable}")


def run_script(package, script):
    """Return the script's variable `result`."""
    environment = os.environ | {"FIFTYONE_DO_NOT_TRACK": "true", "HF_HUB_OFFLINE": "1", "HF_HOME": "cache"}
    script = f"import json\n{script}\njson.dump(result, open('result.json', 'w'))"
    subprocess.run([os.environ[f"{package.upper()}_PYTHON"], "-c", script], env=environment, check=True)
    return json.loads(Path("result.json").read_text())


@pytest.mark.parametrize(
    ("classes", "options"), [("Bag,Sneaker,Trouser", []), ("None,007,$5 <b>", ["--link"])]
)
@pytest.mark.parametrize("package", [pytest.param(name, marks=require_package(name)) for name in LOADERS])
def test_tool_loads_the_right_labels(package, classes, options, photos, adapt, ovda):
    for path, file in zip(PATHS, sorted(photos.glob("*/*"))[::3], strict=True):
        Path("nested", path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("nested", path))
    labels = pl.DataFrame({"path": PATHS, "label": classes.split(",") * 2})
    labels.head(5).write_parquet("corrections.parquet")
    result = adapt("nested", "--method=zero-shot", "--classes", classes, "--corrections=corrections.parquet")
    assert ovda("export", "out", "--format", FORMATS[package], *options).code == 0
    loaded = [(hash_file(Path(file)), label) for file, label in run_script(package, LOADERS[package])]
    assert sorted(loaded) == sorted(result.read_table("predict").select("digest", "label").rows())


@require_package("cleanlab")
def test_cleanlab_finds_a_wrong_label(photos, adapt):
    next(photos.glob("Trouser/*")).rename(photos / "Bag/misfiled.png")
    adapt(photos, "--method", "zero-shot", "--probabilities", "--out", "labels.csv")
    script = """
import cleanlab, pandas
table = pandas.read_csv("labels.csv")
probabilities = table.filter(regex="^probability_")
labels = [probabilities.columns.get_loc("probability_" + path.split("/")[0]) for path in table["path"]]
issues = cleanlab.filter.find_label_issues(labels, probabilities.to_numpy(), n_jobs=1)
result = table["path"][issues].tolist()
"""
    assert "Bag/misfiled.png" in run_script("cleanlab", script)
