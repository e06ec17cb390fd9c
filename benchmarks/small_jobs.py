"""Whole commands on few images, where start-up time dominates, against the stock fp32 script."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import (
    create_parser,
    describe_hardware,
    resolve_image_directory,
    run_prefect_server,
    time_module,
)
from benchmarks.image_directories import repeat_images


def main() -> None:
    args = create_parser(__doc__).parse_args()
    print(f"\nSmall jobs on {describe_hardware()}\n{'':40} {'ovda, s':>8} {'stock, s':>9} {'our ratio':>10}")
    with TemporaryDirectory() as temp_dir:

        def time_baseline(directory: Path) -> float:
            return time_module("benchmarks.stock", "fp32", directory, args.model).seconds

        def print_comparison(title: str, baseline_seconds: float, store: str, *command: object) -> None:
            our_seconds = time_module(
                "ovda.cli", *command, "--store", f"{temp_dir}/{store}", "--json"
            ).seconds
            ratio = baseline_seconds / our_seconds
            print(f"{title:40} {our_seconds:8.1f} {baseline_seconds:9.1f} {ratio:9.2f}x", flush=True)

        source = resolve_image_directory(args.directory, temp_dir)
        small_directory, single_image_directory = (
            repeat_images(source, count, Path(temp_dir, str(count))) for count in (200, 1)
        )
        time_baseline(single_image_directory)  # warms the disk cache with the libraries and weights
        zero_shot = ["adapt", small_directory, "--method", "zero-shot", "--model", args.model]
        baseline_seconds = time_baseline(small_directory)
        with run_prefect_server(temp_dir):
            print_comparison("200 images, a Prefect server running", baseline_seconds, "served", *zero_shot)
        print_comparison("200 images, no server", baseline_seconds, "alone", *zero_shot)


if __name__ == "__main__":
    main()
