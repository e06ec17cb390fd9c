"""The default method's commands, against stock zero-shot with the same model in its fastest precision."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.common import (
    TimedProcess,
    create_parser,
    describe_hardware,
    extrapolate_seconds,
    resolve_image_directory,
    run_prefect_server,
    time_module,
)
from benchmarks.image_directories import repeat_images
from ovda.encoders.hardware import has_fast_bf16, select_device
from ovda.methods import DEFAULT_MODEL

MAX_BASELINE_SECONDS, CORRECTION_COUNT = 30, 10


def main() -> None:
    parser = create_parser(__doc__)
    parser.set_defaults(model=DEFAULT_MODEL)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 3000])
    args = parser.parse_args()
    print(f"\n{args.model} on {describe_hardware()}\n{'':44} ovda, s  peak GB  stock, s  our ratio")
    with TemporaryDirectory() as temp_dir:
        source = resolve_image_directory(args.directory, temp_dir)
        single_image = repeat_images(source, 1, Path(temp_dir, "single"))
        time_baseline(single_image, args.model)  # warms the disk cache with the libraries and weights
        for size in args.sizes:
            directory, store = (
                repeat_images(source, size, Path(temp_dir, str(size))),
                f"{temp_dir}/store-{size}",
            )
            command = ["adapt", directory, "--model", args.model, "--store", store, "--json"]
            run = time_module("ovda.cli", *command)
            print_row(
                f"{size:,} images, empty store",
                run,
                extrapolate_seconds(time_baseline(directory, args.model), size),
            )

        labels, corrections = pl.read_parquet(run.output["predictions"]), Path(temp_dir, "corrections.csv")

        def write_corrections(count: int) -> list[object]:
            labels.select("path", "label").head(count).write_csv(corrections)
            return [*command, "--corrections", corrections]

        print_row("new corrections", time_module("ovda.cli", *write_corrections(CORRECTION_COUNT)))
        with run_prefect_server(temp_dir):
            rerun = time_module("ovda.cli", *write_corrections(2 * CORRECTION_COUNT))
            print_row("new corrections, a Prefect server running", rerun)
        prediction = time_module("ovda.cli", "predict", store, single_image, "--json")
        print_row("predict one image", prediction, time_baseline(single_image, args.model).seconds)
        print(f"{'first line of output':44} {time_first_line(write_corrections(1)):7.1f}")


def time_baseline(directory: Path, model: str) -> TimedProcess:
    precision = "bf16" if has_fast_bf16(select_device("auto")) else "fp32"
    return time_module("benchmarks.stock", precision, directory, model, "--max-seconds", MAX_BASELINE_SECONDS)


def time_first_line(arguments: list[object]) -> float:
    command, start = [sys.executable, "-m", "ovda.cli", *map(str, arguments)], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        seconds = time.monotonic() - start
        process.communicate()
    return seconds


def print_row(title: str, run: TimedProcess, baseline_seconds: float | None = None) -> None:
    ratio = f" {baseline_seconds:9.1f} {baseline_seconds / run.seconds:9.2f}x" if baseline_seconds else ""
    print(f"{title:44} {run.seconds:7.1f} {run.peak_gigabytes:8.2f}{ratio}", flush=True)


if __name__ == "__main__":
    main()
