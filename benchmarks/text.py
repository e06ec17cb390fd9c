"""1,000 classes x 50 prompts: `ovda adapt` against `encode_text` under bf16 autocast."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import create_parser, describe_hardware, resolve_image_directory, time_module
from benchmarks.image_directories import repeat_images
from benchmarks.imagenet import CLASS_NAMES, TEMPLATES


def main() -> None:
    args = create_parser(__doc__).parse_args()
    with TemporaryDirectory() as temp_dir:
        classes_path, templates_path = (Path(temp_dir, "names.txt"), Path(temp_dir, "templates.txt"))
        classes_path.write_text("\n".join(CLASS_NAMES))
        templates_path.write_text("\n".join(TEMPLATES))
        directory = repeat_images(
            resolve_image_directory(args.directory, temp_dir), 2, Path(temp_dir, "images")
        )
        options = ["--method", "zero-shot", "--model", args.model, "--until", "encode-text", "--json"]
        path_options = [
            "--classes",
            classes_path,
            "--template",
            templates_path,
            "--store",
            f"{temp_dir}/store",
        ]
        our_seconds = time_module("ovda.cli", "adapt", directory, *options, *path_options).seconds
        measurement, baseline_seconds, _ = time_module("benchmarks.stock", "text", directory, args.model)
    baseline_seconds += (len(CLASS_NAMES) * len(TEMPLATES) - measurement["prompts"]) / measurement["rate"]
    print(f"\n{len(CLASS_NAMES):,} classes x {len(TEMPLATES)} prompts", end=" ")
    print(f"with {args.model} on {describe_hardware()}")
    print(f"ovda {our_seconds:.0f} s, stock {baseline_seconds:.0f} s", end=" ")
    print(f"(timed on {measurement['prompts']:,}): {baseline_seconds / our_seconds:.1f}x")


if __name__ == "__main__":
    main()
