"""Zero-shot labels for a directory: `ovda adapt` on an empty store against the stock loop."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import (
    create_parser,
    describe_hardware,
    extrapolate_seconds,
    resolve_image_directory,
    sum_stage_seconds,
    time_module,
)
from benchmarks.image_directories import PHONE_PHOTO_COUNT, convert_to_phone_photo, repeat_images
from benchmarks.matmul import OPERATIONS_PER_IMAGE, measure_operation_rate
from benchmarks.stock import DINOV2
from ovda.methods import PAPER_MODEL
from ovda.pipeline.models import read_pinned_spec
from ovda.store.store import Store

BASELINES = {"fp32": "stock fp32", "bf16": "stock bf16 autocast", "clip_benchmark": "clip_benchmark"}


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="repeat the images to this count")
    parser.add_argument("--phone", action="store_true", help="enlarge them to 12 MP")
    parser.add_argument(
        "--max-seconds", type=int, default=30, help="stop a baseline after this time, and extrapolate"
    )
    parser.add_argument("--peers", nargs="+", choices=BASELINES, default=list(BASELINES))
    args = parser.parse_args()
    with TemporaryDirectory() as temp_dir:
        phone_options = (convert_to_phone_photo, PHONE_PHOTO_COUNT) if args.phone else ()
        source, store = (resolve_image_directory(args.directory, temp_dir), f"{temp_dir}/store")
        directory = repeat_images(source, args.images, Path(temp_dir, "images"), *phone_options)
        options = ["--method", "zero-shot", "--model", args.model]
        if args.model == DINOV2:  # a vision-only model needs a CLIP model too
            options = ["--teacher", PAPER_MODEL, "--until", "encode-images"]
        result, our_seconds, peak_gigabytes = time_module(
            "ovda.cli", "adapt", directory, *options, "--store", store, "--json"
        )
        precision = read_pinned_spec(Store(store), args.model).precision
        peak_rate = measure_operation_rate(precision)
        time_limit = ["--max-seconds", args.max_seconds]
        baselines = {
            name: time_module("benchmarks.stock", name, directory, args.model, *time_limit)
            for name in args.peers
        }
    # Our rate includes hashing the files and writing the features, which the baselines omit.
    encoding_seconds = next(step["seconds"] for step in result["stages"] if step.get("model") == args.model)
    our_rate = args.images / (sum_stage_seconds(result, "index") + encoding_seconds)
    description = f"{args.images:,} {'phone ' * args.phone}images"
    print(f"\nEncoding {description} with {args.model} on {describe_hardware()}")
    print(f"{'':20} {'images/s':>9} {'our ratio':>10} {'whole command, s':>17} {'our ratio':>10}")
    print(f"{'ovda, ' + precision:20} {our_rate:9.1f} {'':10} {our_seconds:17.0f}")
    for name, run in baselines.items():
        measurement, seconds = run.output, extrapolate_seconds(run, args.images)
        command_columns = "" if args.model == DINOV2 else f"{seconds:17.0f} {seconds / our_seconds:9.2f}x"
        note = "" if measurement["images"] == args.images else f"  (timed on {measurement['images']} images)"
        rate = measurement["rate"]
        print(f"{BASELINES[name]:20} {rate:9.1f} {our_rate / rate:9.2f}x {command_columns}{note}")
    print(f"Our peak memory: {peak_gigabytes:.1f} GB.")
    if args.model in OPERATIONS_PER_IMAGE:
        utilization = our_rate * OPERATIONS_PER_IMAGE[args.model] / peak_rate
        print(f"Our rate is {utilization:.0%} of the {precision} matmul limit, {peak_rate / 1e9:,.0f} GOP/s.")


if __name__ == "__main__":
    main()
