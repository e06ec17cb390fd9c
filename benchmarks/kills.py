"""Kills runs with SIGKILL at random times, and checks that no finished output is lost or changed."""

import multiprocessing
import os
import random
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ovda
from benchmarks.common import create_parser, resolve_image_directory
from ovda.runs.records import iter_runs
from ovda.stages.names import STAGE_NAMES, StageName
from ovda.store.features import Part
from ovda.store.records import Artifact
from ovda.store.store import Store

SETTINGS = {"labels.k": 2, "train.views": 2, "train.prompts": 2, "train.epochs": 8, "encode.part_size": 16}


def run_upl(options: dict[str, Any]) -> None:
    ovda.flows.adapt(method="upl", sample=64, settings=SETTINGS, **options)


def verify_records(store: Store) -> dict[str, int]:
    """Verify each record and its files, and return the records' modification times by path."""
    records = {}
    for file in Path(store.root).glob("*/**/*.json"):
        path = file.relative_to(store.root).as_posix()
        if file.name.endswith("-part.json") or (path.startswith("stages") and file.name == "record.json"):
            record = store.read_record(path, Artifact) or store.read_record(path, Part)
            assert record, f"{path} is corrupt"
            for file_ref in [record.file] if isinstance(record, Part) else record.files.values():
                store.read(file_ref)
            records[path] = file.stat().st_mtime_ns
    return records


def count_encoded_rows(store: Store) -> int:
    parts = (store.read_record(path, Part) for path in verify_records(store) if path.endswith("-part.json"))
    return sum(len(store.read_table(part.file)) for part in parts if part)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--kills", type=int, default=50)
    args, generator = parser.parse_args(), random.Random(0)
    if "PREFECT_API_URL" not in os.environ:
        parser.error("set PREFECT_API_URL to a running server, so that each run need not start its own")
    context = multiprocessing.get_context("forkserver")
    # Not our own modules, which start polars' threads: those do not survive a fork.
    context.set_forkserver_preload(["ovda", "open_clip", "prefect.flows", "prefect.flow_engine"])
    kill_counts: Counter[str] = Counter()

    with TemporaryDirectory() as temp_dir:

        def start_run(name: str) -> Any:
            paths = {"store": f"{temp_dir}/{name}", "out": f"{temp_dir}/{name}.csv"}
            process = context.Process(target=run_upl, args=[{"source": source, "model": args.model, **paths}])
            process.start()
            return process

        source = resolve_image_directory(args.directory, temp_dir)
        reference_store = Store(f"{temp_dir}/reference")
        start_run("reference").join()
        seconds_by_stage = {step.stage: step.seconds for step in next(iter_runs(reference_store)).steps}
        for trial_index in range(args.kills):
            store, records = Store(f"{temp_dir}/{trial_index}"), {}
            for stage in STAGE_NAMES[: args.kills - kill_counts.total()]:
                previous_run_count, process = len(list(iter_runs(store))), start_run(str(trial_index))
                while process.is_alive() and not has_reached_stage(store, previous_run_count, stage):
                    time.sleep(0.002)
                time.sleep(generator.uniform(0, seconds_by_stage[stage] + 0.05))
                process.kill()
                process.join()
                if (last_run := next(iter_runs(store))).state == "running":
                    kill_counts[str(last_run.current).split()[0]] += 1
                assert records.items() <= (records := verify_records(store)).items(), "finished work was lost"
            start_run(str(trial_index)).join()
            assert (
                Path(temp_dir, f"{trial_index}.csv").read_text()
                == Path(temp_dir, "reference.csv").read_text()
            )
            assert count_encoded_rows(store) == count_encoded_rows(reference_store), (
                "a finished part was encoded again"
            )
            if kill_counts.total() == args.kills:
                break
    print(f"{kill_counts.total()} kills in {trial_index + 1} runs, each equal to the reference run:")
    print(dict(kill_counts))


def has_reached_stage(store: Store, previous_run_count: int, stage: StageName) -> bool:
    """Return whether a run newer than the first `previous_run_count` is in `stage` or a later one."""
    runs = list(iter_runs(store))
    current_stage = str(runs[0].current).split()[0] if len(runs) > previous_run_count else None
    return current_stage in STAGE_NAMES[STAGE_NAMES.index(stage) :]


if __name__ == "__main__":
    main()
