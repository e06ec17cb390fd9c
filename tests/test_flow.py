"""What Prefect records of the `adapt` flow: task names, states and edges."""

import httpx
from conftest import CLASSES
from processes import wait_until

from ovda import flows
from ovda.datasets.source import Source
from ovda.pipeline.plan import build_plan
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run

AUXILIARY_TASKS = {"list-images", "prepare-models", "deliver-results"}


def read_graph(api_url, state):
    """Return the nodes of a finished flow run by id. The server records task runs in the background."""

    def read_if_complete():
        url = f"{api_url}/flow_runs/{state.state_details.flow_run_id}/graph-v2"
        nodes = dict(httpx.get(url).raise_for_status().json()["nodes"])
        is_complete = all(node["state_type"] == "COMPLETED" for node in nodes.values())
        return is_complete and len(nodes) == len(state.result()["stages"]) + len(AUXILIARY_TASKS) and nodes

    return wait_until(read_if_complete, timeout=60)


def test_graph_has_every_edge_of_the_plan(photos, prefect_server, tiny_clip, tiny_dinov2):
    settings = {"labels.source": "consensus", "encode.vision": tiny_dinov2, "train.views": 1}
    options = {"source": str(photos), "method": "tip-adapter", "model": tiny_clip, "settings": settings}
    plan = build_plan(resolve_run(Request(**options)))
    expected_edges = {(name, step.name) for step in plan for name in step.upstream_names}
    assert {("pseudo-label", "train"), ("train", "predict"), ("index", "evaluate")} < expected_edges
    for expected_state in ("ran", "cached"):
        state = flows.adapt(**options, return_state=True)
        assert {stage["state"] for stage in state.result()["stages"]} == {expected_state}
        nodes = read_graph(prefect_server, state)
        assert {node["label"] for node in nodes.values()} == {step.name for step in plan} | AUXILIARY_TASKS
        edges = {
            (nodes[parent["id"]]["label"], node["label"])
            for node in nodes.values()
            for parent in node["parents"]
        }
        assert edges == expected_edges


def test_until_and_refresh_are_parameters_and_cached_tasks_have_their_own_state(
    photos, prefect_server, tiny_clip
):
    options = {
        "classes": CLASSES,
        "sample": 4,
        "method": "zero-shot",
        "model": tiny_clip,
        "until": "encode-images",
    }
    assert flows.adapt(photos, **options)["images"] == 4
    state = flows.adapt(photos, **options, refresh="prompts", return_state=True)
    assert [stage["state"] for stage in state.result()["stages"]] == ["cached", "ran", "cached"]

    nodes = read_graph(prefect_server, state)
    task_runs = [httpx.get(f"{prefect_server}/task_runs/{task_run_id}").json() for task_run_id in nodes]
    expected = {"index": "Cached", "prompts": "Completed", f"encode-images {tiny_clip}": "Cached"}
    assert {run["name"]: run["state_name"] for run in task_runs}.items() >= expected.items()


def test_command_lists_the_source_once(photos, adapt, prefect_server, monkeypatch):
    calls, list_images = [], Source.list_images
    monkeypatch.setattr(Source, "list_images", lambda source: calls.append(source) or list_images(source))
    assert adapt(photos, "--until", "index").ran == ["index"]
    assert len(calls) == 1
