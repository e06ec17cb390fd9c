"""One epoch of each learner, through the Python API, on 10 and on 100 classes."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import (
    create_parser,
    describe_hardware,
    resolve_image_directory,
    run_prefect_server,
    sum_stage_seconds,
)
from benchmarks.image_directories import write_classes
from ovda.methods import METHODS

CLASS_COUNTS, IMAGES_PER_CLASS = (10, 100), 3
SHORT_SETTINGS = {"epochs": 1, "views": 2}


def main() -> None:
    args = create_parser(__doc__).parse_args()
    os.environ["PREFECT_LOGGING_LEVEL"] = "CRITICAL"
    with TemporaryDirectory() as temp_dir, run_prefect_server(temp_dir):
        from ovda.errors import LabelCollapseError
        from ovda.flows import adapt

        source = resolve_image_directory(args.directory, temp_dir)
        directories = [
            write_classes(source, count, IMAGES_PER_CLASS, Path(temp_dir, str(count)))
            for count in CLASS_COUNTS
        ]
        print(f"\nAn epoch on {IMAGES_PER_CLASS} images a class with {args.model} on {describe_hardware()}")
        print(f"{'seconds, for classes':20}", *(f"{count:9}" for count in CLASS_COUNTS))
        method_by_learner = {spec.learner_class: method for method, spec in reversed(METHODS.items())}
        for learner, method in reversed(method_by_learner.items()):
            if learner is None or not (setting_names := SHORT_SETTINGS.keys() & learner.model_fields):
                continue
            settings = {f"train.{key}": SHORT_SETTINGS[key] for key in setting_names} | {
                "prompts.source": "templates"
            }
            options = {"model": args.model, "settings": settings, "store": f"{temp_dir}/store"}
            cells = []
            for directory in directories:
                try:
                    result = adapt(directory, method=method, until="train", **options)
                    cells.append(f"{sum_stage_seconds(result, 'train'):9.1f}")
                except LabelCollapseError:
                    cells.append("collapsed")
            print(f"{method:20}", *cells, flush=True)


if __name__ == "__main__":
    main()
