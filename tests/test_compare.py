"""`ovda compare`, and the shipped tables on miniature data."""

import gc
import json
import statistics
from pathlib import Path

import polars as pl
import pytest
from conftest import QUICK_UPL
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter

from ovda.comparison.published import find_changed_settings
from ovda.comparison.records import CELL_SCHEMA, build_pseudo_label_tables
from ovda.comparison.request import Comparison
from ovda.comparison.study import list_shipped_tables, read_study
from ovda.comparison.summary import format_score_grid, summarize_cells
from ovda.datasets.manifest import SHIPPED_MANIFEST_DIRECTORY, list_shipped_manifests, read_manifest
from ovda.flows import comparison, embedded
from ovda.pipeline.options import resolve_options
from ovda.pipeline.request import Request, open_store
from ovda.pipeline.resolution import resolve_run
from ovda.runs.executor import Executor, execute_plan
from ovda.runs.records import iter_runs, read_run


@pytest.fixture
def compare(ovda, tiny_clip, monkeypatch):
    """A function that runs `ovda compare` in this process, without Prefect."""

    def run_adapt(**parameters):
        return execute_plan(resolve_run(Request(**parameters)), Executor())

    monkeypatch.setattr(embedded, "start_embedded_server", lambda: None)
    monkeypatch.setattr(gc, "collect", lambda: 0)  # a full collection per cell would dominate the time
    monkeypatch.setattr(comparison, "adapt", run_adapt)
    monkeypatch.setattr(comparison, "compare", comparison.compare.fn)
    return lambda *arguments: ovda("compare", *QUICK_UPL[2:], "--model", tiny_clip, *arguments)


def test_flow_runs_cell_as_subflow_and_records_trial(photos, ovda, tiny_clip, prefect_server):
    source = photos.rename("compared")
    output = ovda("compare", source, "--method", "zero-shot", "--model", tiny_clip, "--json")
    [cell] = json.loads(output.out)["cells"]
    assert read_run(open_store(None), cell["run"]).trial
    with get_client(sync_client=True) as client:
        [flow_run] = client.read_flow_runs(
            flow_run_filter=FlowRunFilter(name={"any_": ["compared zero-shot"]})
        )
    assert flow_run.state.is_completed()
    assert flow_run.parent_task_run_id is not None


def test_sweep_shares_stages_and_encodes_each_view_once(photos, compare, tiny_clip):
    arguments = [
        photos,
        "--method",
        "zero-shot",
        "--method",
        "upl",
        "--sweep",
        "labels.k=1,2,3,4",
        "--out",
        "out",
    ]
    arguments += ["--teacher", tiny_clip, "--per-class"]
    output = compare(*arguments)
    assert output.code == 0, output.err
    cells = pl.read_parquet("out/cells.parquet")
    assert cells["row"].to_list() == ["zero-shot", *(f"upl labels.k={k}" for k in (1, 2, 3, 4))]
    assert f"{100 * cells['score'][0]:.1f}" in output.out
    assert "| upl labels.k=4: prompt 2 |" in Path("out/results.md").read_text()
    assert Path("out/plot.png").read_bytes().startswith(b"\x89PNG")
    views = pl.read_parquet(".ovda/views/*/*.parquet")
    assert len(views) == len(views.unique(["digest", "view"])) >= 2 * 10

    by_class = pl.read_parquet("out/per-class.parquet")
    teacher = by_class.filter(pl.col("by").str.starts_with("teacher"), row="upl labels.k=1")
    assert teacher["accuracy"].equals(by_class.filter(row="zero-shot")["accuracy"])

    assert compare(*arguments).code == 0
    assert {step.state for run in list(iter_runs(open_store(None)))[:5] for step in run.steps} == {"cached"}
    assert not Path(".ovda/current").exists()


def test_failed_cell_is_isolated_and_retried(photos, compare, copy_images):
    arguments = [photos, "later", "--method", "tip-adapter", "--seeds", "2", "--json"]
    failed_output = compare(*arguments)
    result = json.loads(failed_output.out)
    assert (failed_output.code, result["failed"]) == (1, 2)
    assert [record["mean"] is None for record in result["summary"]] == [False, True, True]
    assert "does not exist" in Path(result["out"], "results.md").read_text()

    copy_images(Path("later"), slice(6, 12))
    result = json.loads(compare(*arguments).out)
    assert {cell["row"] for cell in result["cells"]} == {"tip-adapter (supervised)"}
    assert result["summary"][2]["mean"] == pytest.approx(
        statistics.mean(cell["score"] for cell in result["cells"])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to compare"),
        (["photos", "--method", "upll"], "Did you mean 'upl'"),
        (["photos", "--method", "upl", "--sweep", "labels.k=2,x"], "labels.k cannot be 'x'"),
        (["photos", "--sweep", "labels.k"], "has no value"),
        (["--table", "upl-table5"], "Did you mean 'upl-table-5'"),
        (["--table", "upl-table-5", "--root", "photos"], "Get it from"),
    ],
)
def test_invalid_input_is_rejected(arguments, message, photos, compare):
    output = compare(*arguments)
    assert (output.code, message in output.err) == (2, True), output.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "notes"], "holds results.md, which is not unedited output"),
        (["--out", "notes/results.md"], "is a file, which would be replaced"),
        (["--store", "notes/results.md"], "is a file. Give --store a directory"),
    ],
)
def test_invalid_destination_is_rejected_before_prefect_starts(
    arguments, message, photos, compare, monkeypatch
):
    monkeypatch.setattr(embedded, "start_embedded_server", lambda: pytest.fail("Prefect was started"))
    Path("notes").mkdir()
    Path("notes/results.md").write_text("my notes")
    output = compare(photos, *arguments)
    assert (output.code, message in output.err) == (2, True), output.err


def test_edited_page_is_not_overwritten(photos, compare):
    arguments = [photos, "--method", "zero-shot", "--out", "study"]
    assert compare(*arguments).code == 0
    for file in list(Path("study").iterdir()):  # a new inode has no checksum tag
        data = file.read_bytes()
        file.unlink()
        file.write_bytes(data)
    assert compare(*arguments).code == 0
    page = Path("study/results.md")
    page.write_text(edited := page.read_text() + "My conclusion.\n")
    output = compare(*arguments)
    assert (output.code, "holds results.md" in output.err, page.read_text()) == (2, True, edited)


def test_score_grid_matches_manually_computed_statistics():
    scores = {("a", "g"): [0.5, 0.7], ("b", "g"): [0.1, 0.1], ("c", None): [0.9, None]}
    rows = [
        {"row": "r", "dataset": name, "group": group, "seed": seed, "score": score, "seconds": 2.0}
        | {"error": None if score else "no memory"}
        for (name, group), seed_scores in scores.items()
        for seed, score in enumerate(seed_scores)
    ]
    cells = pl.DataFrame(rows, schema=CELL_SCHEMA)
    assert format_score_grid(summarize_cells(cells, {"r": {"a": 50, "b": 20}}), cells) == [
        ["", "a", "b", "c", "g", "mean", "seconds"],
        ["r", "60.0 ±14.1 (50.0)", "10.0 ±0.0 (20.0)", "failed 90.0", "35.0 ±7.1 (35.0)", "failed 50.0", "6"],
    ]


def test_published_score_requires_matching_settings():
    def get_published_scores(source="eurosat", **fields):
        return [
            cell.published_scores.get(source)
            for cell in Comparison(sources=[source], **fields).build_cells()[1]
        ]

    assert get_published_scores(methods=["upl"], models=["RN50", "ViT-B-32"]) == [54.83, None]
    assert get_published_scores(methods=["zero-shot", "upl"], models=["RN50"], sweep={"labels.k": [2]}) == [
        37.52,
        None,
    ]
    assert get_published_scores(methods=["coop"], models=["RN50"], sweep={"labels.k": [8, 16]}) == [
        68.73,
        None,
    ]
    pest = {"methods": ["pest"], "models": ["RN50"], "sweep": {"train.head": ["templates", "prompts"]}}
    options = {"settings": {"train.filter_descriptions": "false"}}
    assert get_published_scores("office31-webcam", **pest, options=options) == [75.3, None]


def test_rows_share_the_papers_model_unless_the_manifest_names_one(tmp_path):
    def get_models(source, *methods):
        return [cell.request.model for cell in Comparison(sources=[source], methods=methods).build_cells()[1]]

    (tmp_path / "set.yaml").write_text("data: photos\nmodel: RN50")
    assert get_models("photos", "zero-shot", "upl") == ["ViT-B-32"] * 2
    assert get_models("photos", "zero-shot", "consensus") == [None] * 2
    assert get_models(str(tmp_path / "set.yaml"), "zero-shot", "upl") == [None] * 2


def test_upl_table_1_has_every_figure_and_their_means_are_the_published_ones():
    study = read_study("upl-table-1")
    rows = [row for row in study.rows if row.name != "CLIP, one template"]
    means = [statistics.mean(row.paper[source] for source in study.sources) for row in rows]
    assert means == pytest.approx([59.18, 63.38, 68.37, 62.97, 66.23, 69.15, 64.85, 66.55, 68.16], abs=0.01)


def test_changed_settings_omit_defaults_and_unread_settings():
    settings = {"train.epochs": "2", "train.views": "2", "prompts.count": 3}
    assert find_changed_settings("cbst", settings) == {"train.epochs": 2}
    assert find_changed_settings("pest", settings) == {"prompts.count": 3}


@pytest.mark.parametrize("name", list_shipped_tables())
def test_shipped_table_gives_a_reason_for_exactly_its_departures_from_the_defaults(name):
    study, cells = Comparison(table=name, sources=["photos"], seeds=1).build_cells()
    changed = set()
    for request in (cell.request for cell in cells):
        changed |= find_changed_settings(request.method, request.settings).keys()
        changed |= {option for option in ("templates", "teachers") if getattr(request, option)}
        if request.method in ("cbst", "crst"):
            learner = resolve_options(request.method, request.settings).learner
            assert learner.epochs > learner.round_epochs, "It would never relabel."
    assert changed == study.reasons.keys()
    assert all(study.reasons.values())


def test_pseudo_label_tables_match_manually_computed_values():
    rows = [("a", "a", 0.95, True), ("a", "b", 0.92, True), ("a", "a", 0.55, False), ("b", "a", 0.51, False)]
    columns = ["label", "truth", "confidence", "selected"]
    tables = build_pseudo_label_tables(pl.DataFrame([*rows, ("b", None, 0.9, True)], columns, orient="row"))
    assert tables["pseudo-labels"].rows() == [("a", 2, 1, 0.5, pytest.approx(0.935)), ("b", 0, 0, None, None)]
    assert tables["reliability"].drop("bin").rows() == [
        (pytest.approx(0.53), 0.5, 2),
        (pytest.approx(0.935), 0.5, 2),
    ]


@pytest.mark.parametrize("name", list_shipped_tables())
def test_shipped_table_runs(
    name, tmp_path_factory, copy_images, compare, tiny_clip, tiny_dinov2, monkeypatch
):
    """The tables share a store, because most of their cells are identical on this data."""
    directory = tmp_path_factory.getbasetemp() / "tables"
    if not directory.exists():
        copy_images(directory / "photos", slice(4))
        (directory / "prompts.csv").write_text("label,prompt\nBag,a bag.\nSneaker,a shoe.\nTrouser,jeans.\n")
    monkeypatch.chdir(directory)
    study = read_study(name)
    assert set(study.sources) <= set(list_shipped_manifests())
    groups = {
        read_manifest(str(SHIPPED_MANIFEST_DIRECTORY / f"{source}.yaml")).group for source in study.sources
    }
    assert {key for row in study.rows for key in row.paper} <= {*study.sources, *groups, "mean", "eurosat"}
    assert study.settings["encode.precision"] == "fp32"

    fast_options = ["--set=prompts.source=prompts.csv", "--set=train.epochs=1", "--teacher", tiny_clip]
    fast_options.append(f"--set=encode.vision={tiny_dinov2}")
    output = compare("photos", "--table", name, *fast_options, "--seeds", 1, "--json")
    assert output.code == 0, output.err
    result = json.loads(output.out)
    assert len(result["cells"]) >= len(study.rows)
    assert all(cell["score"] is not None for cell in result["cells"])
    assert result["departures"][-1].startswith("Changed for this run")
    page = Path(result["out"], "results.md").read_text()
    assert "- encode.precision: " in page
    assert ("## The selected pseudo-labels" in page) == study.pseudo_labels
