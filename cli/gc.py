"""Show what a store holds, and remove what is no longer kept."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ovda.runs.garbage_collection import CollectionResult

EXAMPLE = "ovda gc --dry-run\novda gc --keep 1 --days 30"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="only list what would be removed")
    add(
        "--keep",
        type=int,
        metavar="N",
        help="distinct results of each data set and method (default: 3, and every trained classifier)",
    )
    add(
        "--days", type=float, default=7, help="keep all that was written or used in as many days (default: 7)"
    )


def run_command(arguments: Namespace) -> None:
    from dataclasses import asdict

    from ovda.cli.printing import print_json
    from ovda.pipeline.request import open_store
    from ovda.runs.garbage_collection import RetentionPolicy, collect_garbage

    policy = RetentionPolicy(arguments.days, arguments.keep)
    result = collect_garbage(open_store(arguments.store), policy, arguments.dry_run)
    if arguments.json:
        print_json(
            {
                "dry_run": arguments.dry_run,
                "removed_files": result.removed_file_count,
                "removed_bytes": result.removed_byte_count,
                "removed_runs": [run.id for run in result.removed_runs],
                "folders": {name: asdict(usage) for name, usage in result.usage_by_directory.items()},
            }
        )
    else:
        _print_result(result, arguments.dry_run)


def _print_result(result: CollectionResult, dry_run: bool) -> None:
    from ovda.cli.printing import print_table

    def format_totals(file_count: int, byte_count: int) -> tuple[str, str]:
        return f"{file_count:,}", f"{byte_count / 1e6:,.1f}"

    rows = [
        [
            name,
            *format_totals(usage.files, usage.bytes),
            *format_totals(usage.removed_files, usage.removed_bytes),
        ]
        for name, usage in result.usage_by_directory.items()
    ]
    print_table(["folder", "files", "MB", "files to go" if dry_run else "files removed", "MB"], rows)
    if result.removed_runs:
        print()
        print_table(
            ["run to go" if dry_run else "run removed", "data set", "method", "state"],
            [(run.id, run.dataset, run.method_title, run.format_progress()) for run in result.removed_runs],
        )
    file_count, megabytes = format_totals(result.removed_file_count, result.removed_byte_count)
    print(f"\n{'Would remove' if dry_run else 'Removed'} {file_count} files, {megabytes} MB.")
