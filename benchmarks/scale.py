"""The default method and each command on growing sets of 1,000 classes, from synthetic features."""

import argparse
import os
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.common import (
    describe_hardware,
    resolve_image_directory,
    run_prefect_server,
    sum_stage_seconds,
    time_module,
)
from benchmarks.imagenet import CLASS_NAMES

STAGES = ("index", "prompts", "pseudo-label", "train", "predict", "evaluate")


def time_listing(directory: Path) -> float:
    start = time.monotonic()
    for entry in os.scandir(directory):
        entry.stat()
    return time.monotonic() - start


def compute_accuracy(predictions_path: str) -> float:
    predicted_class = pl.col("label").replace_strict(CLASS_NAMES, range(len(CLASS_NAMES)))
    true_class = pl.col("path").str.strip_suffix(".jpg").cast(int) % len(CLASS_NAMES)
    return (
        pl.read_parquet(predictions_path, columns=["path", "label"])
        .select((true_class == predicted_class).mean())
        .item()
    )


def measure_commands(temp_dir: str, size: int) -> dict[str, float]:
    manifest, store = f"{temp_dir}/set.yaml", f"{temp_dir}/store"

    def time_command(*args: object) -> float:
        return time_module("ovda.cli", *args, "--store", store, "--json").seconds

    first_run = time_module("ovda.cli", "adapt", manifest, "--store", store, "--json")
    rows = {"adapt": first_run.seconds} | {
        f"  {stage}": sum_stage_seconds(first_run.output, stage) for stage in STAGES
    }
    rows["  peak memory, GB"] = first_run.peak_gigabytes
    rows["  right labels, %"] = 100 * compute_accuracy(first_run.output["predictions"])
    rows["list and stat the files"] = min(time_listing(Path(temp_dir, "images")) for _ in range(3))
    rows["adapt with nothing to do"] = min(time_command("adapt", manifest) for _ in range(3))
    rows["pseudo-label again: command"] = time_command("adapt", manifest, "--refresh", "pseudo-label")
    for interface in ("call", "deployment"):
        rerun = time_module("benchmarks.interfaces", interface, manifest, store, "pseudo-label")
        rows[f"pseudo-label again: {interface}"] = rerun.output["seconds"]
    rows["status"] = time_command("status", manifest)
    rows["report"] = time_command("report", "--out", f"{temp_dir}/report.html")
    rows["export"] = time_command("export", f"{temp_dir}/export-{size}")
    rows["gc"] = time_command("gc", "--keep", 1, "--days", 0)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory", nargs="?", type=Path, help="class directories of images (default: the demo's)"
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000], help="in ascending order")
    args, table = parser.parse_args(), defaultdict(str)
    with TemporaryDirectory() as temp_dir, run_prefect_server(temp_dir):
        source = resolve_image_directory(args.directory, temp_dir)
        for previous_size, size in pairwise([0, *args.sizes]):
            # In a subprocess, so that it does not count toward the commands' peak memory.
            time_module("benchmarks.synthetic_dataset", source, temp_dir, previous_size, size)
            table["seconds, for images"] += f"{size:11,}"
            for title, value in measure_commands(temp_dir, size).items():
                table[title] += f"{value:11.2f}"
    print(f"\n{len(CLASS_NAMES):,} classes on {describe_hardware()}")
    for title, values in table.items():
        print(f"{title:32}{values}")


if __name__ == "__main__":
    main()
