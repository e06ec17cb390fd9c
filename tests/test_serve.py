"""One `ovda serve` process with its own server, busy with a long run. The last test kills it."""

import json
import shutil
import signal
import time
from types import SimpleNamespace

import httpx
import pytest
from conftest import CLASSES
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate
from processes import assert_signal_stops_all, find_free_port, start_ovda, wait_until
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ovda.pipeline.request import open_store
from ovda.runs.records import iter_runs

pytestmark = pytest.mark.xdist_group("serve")


@pytest.fixture(scope="module")
def serve(tmp_path_factory, sample, save_random_model):
    directory, port = tmp_path_factory.mktemp("serve"), find_free_port()
    for name in CLASSES:
        (directory / "photos" / name).mkdir(parents=True)
        for path in sorted((sample / name).iterdir())[:6]:
            shutil.copy(path, directory / "photos" / name)
    settings = {"prompts.source": "templates", "train.epochs": 1000, "train.learning_rate": 1e-9}
    manifest = {"data": "photos", "method": "pest", "model": save_random_model(), "settings": settings}
    manifest |= {"schedule": "* * * * * */5", "predict_schedule": {"cron": "* * * * * */2", "paused": True}}
    (directory / "shop.yaml").write_text(json.dumps(manifest))
    url, store = f"http://127.0.0.1:{port}", open_store(str(directory / ".ovda"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(directory / "home"))
        patch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
        patch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_MIN_RUNS", "40")
        with start_ovda("serve", "shop.yaml", "--port", port, cwd=directory) as process:
            patch.undo()
            wait_until(lambda: list(iter_runs(store)) or process.poll() is not None)
            yield SimpleNamespace(process=process, url=url, port=port, store=store)


def test_the_ui_uses_the_given_port(serve):
    assert httpx.get(f"{serve.url}/ui-settings").json()["api_url"] == f"{serve.url}/api"


def test_foreign_origins_and_hosts_are_refused(serve):
    def send_request(headers):
        return httpx.post(f"{serve.url}/api/flow_runs/count", headers=headers, timeout=60).status_code

    rebound = f"example.com:{serve.port}"
    for headers in (
        {"Origin": "https://example.com", "Content-Type": "text/plain"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": rebound},
        {"Host": rebound, "Origin": f"http://{rebound}"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ):
        assert send_request(headers) == 403, headers
    for headers in ({}, {"Origin": serve.url}, {"Origin": f"http://localhost:{serve.port}"}):
        assert send_request(headers) == 200, headers

    events_url = f"ws://127.0.0.1:{serve.port}/api/events/out"
    with pytest.raises(InvalidStatus, match="403"):
        connect(events_url, origin="https://example.com", subprotocols=["prefect"]).close()
    with connect(events_url, origin=serve.url, subprotocols=["prefect"]) as websocket:
        assert websocket.response.status_code == 101


def test_superseded_runs_are_cancelled_and_manual_ones_kept(serve):
    with SyncPrefectClient(f"{serve.url}/api") as client:
        deployment = client.read_deployment_by_name("predict/shop-predict")
        manual_runs = [client.create_flow_run_from_deployment(deployment.id) for _ in range(2)]
        client.update_deployment_schedule(deployment.id, deployment.schedules[0].id, active=True)
        client.update_deployment(deployment.id, DeploymentUpdate(description="Wakes the scheduler."))

        def list_cancelled_runs():
            time.sleep(0.5)
            runs = client.read_flow_runs()
            return [run for run in runs if run.deployment_id == deployment.id and run.state.is_cancelled()]

        wait_until(list_cancelled_runs, timeout=90)
        assert all(client.read_flow_run(run.id).state.is_scheduled() for run in manual_runs)


def test_sigkill_stops_the_server_and_the_flow_run(serve):
    assert_signal_stops_all(serve.process, signal.SIGKILL, to_group=False)
    assert [run.state for run in iter_runs(serve.store)] == ["interrupted"]
