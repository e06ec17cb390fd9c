"""Write a manifest from the last run's flags, so that `ovda adapt FILE` repeats the job."""

from argparse import ArgumentParser, Namespace

EXAMPLE = "ovda manifest photos.yaml\novda adapt photos.yaml"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the new .yaml file")
    parser.add_argument("--run", help="a run from `ovda status` (default: the last one)")
    parser.add_argument("--dataset", metavar="NAME", help="which data set, in a store with several")


def run_command(arguments: Namespace) -> None:
    import shlex

    from ovda.cli.printing import print_json
    from ovda.io.terminal import escape_control_characters
    from ovda.pipeline.request import open_store
    from ovda.runs.manifest_writer import write_run_manifest
    from ovda.runs.results import Results
    from ovda.runs.run_selection import find_last_run, find_run

    store = open_store(arguments.store)
    run = (
        find_run(store, "index", arguments.run, arguments.dataset)
        if arguments.run
        else find_last_run(store, arguments.dataset)
    )
    location = write_run_manifest(Results(store, run), arguments.file)
    if arguments.json:
        print_json({"run": run.id, "manifest": location})
    else:
        command = [
            "ovda",
            "adapt",
            arguments.file,
            *(["--store", arguments.store] if arguments.store else []),
        ]
        print(
            escape_control_characters(f"Wrote the job of run {run.id}. `{shlex.join(command)}` repeats it.")
        )
