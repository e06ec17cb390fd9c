"""Adapts here and on two Ray workers, one of which is killed. Run it in a network namespace."""

import sys
import threading
import time
from pathlib import Path

import psutil
import ray

import ovda


def kill_a_busy_worker():
    while not list(Path("spread").glob("features/*/*.json")):
        time.sleep(0.02)
    while not (
        busy := [process for process in psutil.Process().children(recursive=True) if is_busy(process)]
    ):
        time.sleep(0.02)
    busy[0].kill()
    Path("killed").touch()


def is_busy(process):
    try:
        return "ray::encode-part" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


cluster = ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8)
settings = {"encode.part_size": 8, "encode.batch_size": 4}
ovda.flows.adapt(sys.argv[1], settings=settings, out="local.csv")
threading.Thread(target=kill_a_busy_worker, daemon=True).start()
settings["encode.ray"] = cluster.address_info["gcs_address"]
ovda.flows.adapt(sys.argv[1], settings=settings, store="spread", out="ray.csv")

cells = {"methods": ["zero-shot", "tip-adapter"], "seeds": 2}
options = {"settings": {"labels.k": 2, "train.views": 1}}
ovda.flows.compare([sys.argv[1]], **cells, options=options, ray=settings["encode.ray"], out="on-ray")
ovda.flows.compare([sys.argv[1]], **cells, options=options, out="here")
