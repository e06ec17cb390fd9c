"""prefect.yaml, and real servers and workers that run it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from conftest import CLASSES, needs_namespaces
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from processes import find_free_port, wait_until

from ovda.flows.server import local_server
from ovda.pipeline.request import open_store
from ovda.runs.records import iter_runs

ROOT = Path(__file__).parent.parent
EVERY_FIVE_SECONDS = "* * * * * */5"


def test_the_shipped_file_is_in_step(ovda, tmp_path):
    arguments = [
        "deploy",
        "--root",
        "~/ovda/data",
        "--store",
        "~/ovda/store",
        "--out",
        tmp_path / "prefect.yaml",
    ]
    assert ovda(*arguments).code == 0
    assert (tmp_path / "prefect.yaml").read_text() == (ROOT / "prefect.yaml").read_text()
    assert "active: true" not in (ROOT / "prefect.yaml").read_text()


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("schedule: nightly", "cron"),
        ("schedule: {cron: 0 2 * * *, timezone: Europe/Pariss}", "Europe/Paris"),
        ("schedule: {cron: 0 2 * * *, pause: true}", "paused"),
        ("name: a/b", "name"),
        ("", "would be lost"),
    ],
)
def test_what_deploy_refuses(photos, ovda, manifest, cause):
    Path("m.yaml").write_text(f"data: photos\n{manifest}")
    Path("prefect.yaml").write_text("name: ours")
    output = ovda("deploy", "m.yaml", *(["--out", "new.yaml"] if manifest else []))
    assert (output.code, cause in output.err) == (2, True)


@contextmanager
def start_module(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def list_complete_runs(dataset):
    return [run for run in iter_runs(open_store(None)) if (run.dataset, run.state) == (dataset, "complete")]


@pytest.fixture
def manifest(photos, small_pest):
    def write_manifest(name, **fields):
        defaults = {"data": name, "classes": CLASSES, "method": "zero-shot", "model": small_pest[3]}
        Path(f"{name}.yaml").write_text(json.dumps(defaults | fields))
        return f"{name}.yaml"

    return write_manifest


@pytest.mark.slow
def test_a_worker_runs_two_data_sets(manifest, ovda, copy_images, monkeypatch):
    copy_images(Path("no"), slice(6, 8))
    scheduled = manifest("no", schedule={"cron": EVERY_FIVE_SECONDS, "timezone": "Asia/Tokyo"})
    manual = manifest("photos", predict_schedule={"cron": "0 * * * *", "paused": True})
    assert ovda("deploy", scheduled, manual, "--tag", "team", "--job-variable", "env.A=1").code == 0
    Path("elsewhere").mkdir()
    with local_server(find_free_port()) as url, SyncPrefectClient(url) as client:
        monkeypatch.setenv("PREFECT_API_URL", url)
        monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")

        def read_flow_runs():
            return client.read_flow_runs(flow_run_filter=FlowRunFilter(deployment_id={"is_null_": False}))

        def run_deployment(name):
            started = client.create_flow_run_from_deployment(client.read_deployment_by_name(name).id)
            wait_until(
                lambda: any(run.id == started.id and run.state.is_final() for run in read_flow_runs()),
                interval=0.5,
            )
            assert client.read_flow_run(started.id).state.is_completed()
            return client.read_flow_run(started.id)

        with start_module(
            "prefect", "worker", "start", "--type", "process", "--pool", "ovda", cwd="elsewhere"
        ):
            wait_until(client.read_work_pools)
            for file in (ROOT / "prefect.yaml", "prefect.yaml"):
                deploy = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", file]
                subprocess.run([sys.executable, "-m", *deploy], check=True)
            assert len(client.read_deployments()) == 3 + len(list(ROOT.glob("data_manifests/*.yaml")))
            # One scheduled run is enough, and each further one would take a core for seconds.
            wait_until(lambda: any(not run.state.is_scheduled() for run in read_flow_runs()), interval=0.5)
            deployment = client.read_deployment_by_name("adapt/no")
            client.delete_deployment_schedule(deployment.id, deployment.schedules[0].id)
            wait_until(lambda: list_complete_runs("no"))

            assert run_deployment("adapt/photos").name == "photos zero-shot"
            copy_images(Path("photos"), slice(8, 9))
            run_deployment("predict/photos-predict")
            run_deployment("adapt/photos")
    encoded = [run.get_artifact("encode-images").summary.encoded for run in list_complete_runs("photos")]
    assert encoded == [0, 18]  # the predict run cached the features of the three new images


@pytest.mark.slow
@needs_namespaces
@pytest.mark.skipif(not shutil.which("ip"), reason="needs iproute2")
def test_ray_gives_the_local_labels_though_a_worker_is_killed(manifest, copy_images):
    """Ray probes outside addresses, so it gets only loopback. All of it ends with the script."""
    copy_images(Path("photos"), slice(6, 40))
    isolated = ["unshare", "-rnpf", "--mount-proc", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    script = [sys.executable, ROOT / "tests/on_ray.py", manifest("photos")]
    subprocess.run(
        [*isolated, *script], check=True, timeout=400, env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    )
    assert Path("ray.csv").read_text() == Path("local.csv").read_text()
    assert Path("killed").exists()
    on_ray, local = (
        pl.read_parquet(f"{directory}/cells.parquet")["score"] for directory in ("on-ray", "here")
    )
    assert (on_ray.count(), on_ray.equals(local)) == (4, True)
