"""UPL with 16 prompts: the encode-views and train stages against a plain loop, which is extrapolated."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import (
    create_parser,
    describe_hardware,
    resolve_image_directory,
    sum_stage_seconds,
    time_module,
)
from benchmarks.image_directories import write_classes
from ovda.learners.frozen.upl import Upl


def main() -> None:
    upl, parser = Upl(), create_parser(__doc__)
    parser.add_argument(
        "--epochs", type=int, default=upl.epochs, help="time only this many epochs, and extrapolate"
    )
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--images", type=int, default=32, help="of each class; at most 16 are selected")
    args = parser.parse_args()
    with TemporaryDirectory() as temp_dir:
        source = resolve_image_directory(args.directory, temp_dir)
        directory = write_classes(source, args.classes, args.images, Path(temp_dir, "images"))
        options = ["--method", "upl", "--model", args.model, "--until", "train"]
        options += ["--set", f"train.epochs={args.epochs}"]
        result = time_module(
            "ovda.cli", "adapt", directory, *options, "--store", f"{temp_dir}/store", "--json"
        ).output
        baseline = time_module("benchmarks.stock", "upl", directory, args.model, "--steps", 3).output
    view_count = next(step["encoded"] for step in result["stages"] if step["stage"] == "encode-views")
    selected_count = view_count // upl.views
    view_seconds = sum_stage_seconds(result, "encode-views")
    train_seconds = sum_stage_seconds(result, "train") * upl.epochs / args.epochs
    # Whole batches only, though we also train on the last, smaller one.
    step_count = upl.prompts * upl.epochs * max(1, selected_count // upl.batch_size)
    baseline_seconds = step_count * baseline["step_seconds"]
    print(f"\nUPL on {selected_count} selected images of {args.classes} classes", end=" ")
    print(f"with {args.model} on {describe_hardware()}")
    print(f"ovda        {view_seconds + train_seconds:8.0f} s", end="  ")
    print(f"({view_seconds:.0f} s for views, {train_seconds:.0f} s to train)")
    print(
        f"plain loop  {baseline_seconds:8.0f} s  ({step_count:,} steps of {baseline['step_seconds']:.2f} s)"
    )
    print(f"our ratio   {baseline_seconds / (view_seconds + train_seconds):8.1f}x")


if __name__ == "__main__":
    main()
