"""Say which stages of a job are done, stale or failed, and why. Without SOURCE, list recent runs."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ovda.cli.options import SOURCE_HELP, add_job_options, parse_request

if TYPE_CHECKING:
    from ovda.runs.recent_runs import RecentRuns

EXAMPLE = "ovda status\novda status photos --classes cat,dog"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=SOURCE_HELP)
    add_job_options(parser)


def run_command(arguments: Namespace) -> None:
    (_print_recent_runs if arguments.source is None else _print_step_statuses)(arguments)


def _print_step_statuses(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json, print_table
    from ovda.pipeline.resolution import resolve_run
    from ovda.runs.executor import log_notices
    from ovda.runs.status import get_step_statuses

    log_notices(run := resolve_run(parse_request(arguments)))
    stages = [
        {"stage": step.stage.name, "model": step.model, "state": state, "why": reason}
        for step, state, reason in get_step_statuses(run)
    ]
    is_up_to_date = all(stage["state"] == "done" for stage in stages)
    if arguments.json:
        print_json({"up_to_date": is_up_to_date, "stages": stages})
        return
    print_table(list(stages[0]), [list(stage.values()) for stage in stages])
    print("\nUp to date." if is_up_to_date else "\n`ovda adapt` with the same options does what is left.")


def _print_recent_runs(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.io.terminal import escape_control_characters
    from ovda.pipeline.request import open_store
    from ovda.runs.recent_runs import list_recent_runs

    store = open_store(arguments.store)
    recent = list_recent_runs(store)
    if arguments.json:
        print_json(recent.to_dict())
    elif recent.runs or recent.predict_runs:
        _print_run_tables(recent)
    else:
        print(f"No runs in {escape_control_characters(store.location)} yet.")


def _print_run_tables(recent: RecentRuns) -> None:
    from ovda.cli.printing import format_percent, print_table

    roles = {run_id: "pinned" if pointer.pinned else "current" for run_id, pointer in recent.pointers.items()}
    rows = [
        (
            run.id,
            roles.get(run.id),
            run.dataset,
            run.method_title,
            run.model,
            run.format_progress(),
            format_percent((run.metrics or {}).get("accuracy")),
        )
        for run in recent.runs
    ]
    if rows:
        print_table(["run", "role", "data set", "method", "model", "state", "top-1"], rows)
    if recent.predict_runs:
        predict_rows = [
            (run.id, run.dataset, run.classifier_run, run.labelled, run.encoded, run.format_progress())
            for run in recent.predict_runs
        ]
        print()
        print_table(
            ["predict run", "data set", "classifier of run", "labelled", "encoded", "state"], predict_rows
        )
