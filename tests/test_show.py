"""`ovda show`, and the artifacts in Prefect's UI."""

import json
import shutil

import polars as pl
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter


def test_filters_and_difference_between_runs(photos, adapt, ovda, tiny_clip, save_random_model):
    def show_rows(*arguments):
        return pl.DataFrame(json.loads(ovda("show", *arguments, "--json").out)["rows"])

    def show_paths(*arguments):
        return pl.read_csv(ovda("show", *arguments, "--csv").out.encode())["path"].to_list()

    baseline = adapt(photos, "--method", "zero-shot", "--classes", "Bag,Sneaker,jeans")
    zero_shot = baseline.read_table("predict")["label"]
    result = adapt(
        photos,
        "--teacher",
        tiny_clip,
        "--teacher",
        save_random_model(),
        "--classes",
        "Bag,Sneaker,Trouser,shoe",
    )
    for stage in ("pseudo-label", "predict"):
        table, votes = result.read_table(stage), result.read_table("pseudo-label").select("^vote_.*$")
        median = table["confidence"].median()
        for arguments, condition in (
            (["--wrong"], pl.col("label") != pl.col("path").str.extract("(.*)/")),
            (["--changed"], pl.col("label") != result.read_table("predict")["zero_shot_label"]),
            (["--disagree"], votes[:, 0] != votes[:, 1]),
            (["--against", baseline["run"]], pl.col("label") != zero_shot),
            (["--max-confidence", median], pl.col("confidence") <= median),
            (["--min-confidence", median], pl.col("confidence") >= median),
        ):
            if arguments[0] != "--against" or stage == "predict":
                assert show_paths(stage, *arguments) == table.filter(condition)["path"].to_list(), arguments
    assert show_paths("predict", "--disagree")
    assert show_paths("predict", "--against", baseline["run"])
    assert "zero-shot" in ovda("show", "predict", "--against", baseline["run"]).out
    assert show_rows("train", "--words").select("prompt", "position").rows()[3:5] == [(1, 4), (2, 1)]
    for arguments, message in (
        (["prompts", "--wrong"], "--wrong requires a table of labels"),
        (["prompts", "--against", baseline["run"]], "--against requires a table of labels"),
        (["predict", "--min-confidence", 90], "--min-confidence cannot be 90"),
        (["predict", "--class", "zebra"], "There is no class 'zebra'"),
        (["predict", "--run", baseline["run"], "--disagree"], "two or more teachers"),
        (["pseudo-label", "--against", baseline["run"]], "has no step pseudo-label"),
        (["predict", "--confusion"], "--confusion requires `ovda show evaluate`"),
        (["predict", "--limit", -1], "--limit cannot be -1"),
    ):
        output = ovda("show", *arguments)
        assert (output.code, message in output.err) == (2, True), output.err


def test_each_stage_publishes_table_artifact_with_its_url(photos, adapt, prefect_server):
    result = adapt(shutil.move(photos, "Café shots"))
    with get_client(sync_client=True) as client:
        artifacts = client.read_artifacts(artifact_filter=ArtifactFilter(key={"like_": "caf-shots"}))
    tables = {
        artifact.description: {row["item"]: row["value"] for row in json.loads(artifact.data)}
        for artifact in artifacts
        if artifact.type == "table"
    }
    for stage in result["stages"]:
        assert stage["url"] in tables[stage["stage"]].values()
    assert float(tables["evaluate"]["accuracy"]) == round(result["metrics"]["accuracy"], 3)
    [overview] = [artifact.data for artifact in artifacts if artifact.type == "markdown"]
    assert f"| accuracy | {result['metrics']['accuracy']:.1%} |" in overview
    assert f"| Bag | {(result.read_table('predict')['label'] == 'Bag').sum()} |" in overview
