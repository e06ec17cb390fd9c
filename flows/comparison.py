"""The `compare` flow: one `adapt` run for each cell. The store shares their common stages."""

import gc
import os
from contextlib import chdir
from pathlib import Path
from typing import Any

from ovda.comparison.cells import Cell
from ovda.comparison.files import check_output_directory
from ovda.comparison.outcome import write_comparison
from ovda.comparison.request import Comparison
from ovda.errors import InputError, OvdaError
from ovda.flows.adaptation import adapt
from ovda.flows.common import Method, parse_parameters
from ovda.flows.guarded_flow import create_flow
from ovda.io.credentials import redact_credentials, redact_errors, reject_credentials
from ovda.io.filesystems import resolve_location
from ovda.io.hashing import generate_unique_name
from ovda.io.terminal import log_warning
from ovda.pipeline.request import Request, open_store
from ovda.pipeline.resolution import resolve_run, reuse_resolved
from ovda.runs.executor import check_destinations, execute_if_cached
from ovda.runs.records import read_run
from ovda.runs.results import Results
from ovda.tasks.cluster import open_ray_runner
from ovda.tasks.retries import create_retrying_task


@create_flow
def compare(
    sources: list[str | Path] | None = None,
    table: str | Path | None = None,
    methods: list[Method] | None = None,
    models: list[str | Path] | None = None,
    sweep: dict[str, list[Any]] | None = None,
    seeds: int | None = None,
    per_class: bool = False,
    ray: str | None = None,
    out: str | Path | None = None,
    options: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Run methods side by side, continuing after any that fails. Returns what `ovda compare --json` prints.

    Args:
        sources: Directories, manifest files or names of shipped manifests. They replace a table's.
        table: A table file, or the name of a shipped one, such as upl-table-5.
        methods: The methods to compare. Of a table, the rows to keep.
        models: Each method runs with each of these.
        sweep: Values by section.key, such as {"labels.k": [4, 16]}. Every combination runs.
        seeds: How many seeds each cell runs with.
        per_class: Also show each class's accuracy.
        ray: The address of a Ray cluster, over which the cells are spread.
        out: The directory for the results. By default a new one in the store.
        options: Further parameters of the adapt flow, such as root, store and settings.
    """
    parsed = parse_parameters(Comparison, locals())
    with redact_errors():
        study, cells = parsed.build_cells()
    reject_credentials([cell.request.model_dump() for cell in cells])  # a table file may add some
    store = open_store(cells[0].request.store)
    check_output_directory(
        directory := resolve_location(parsed.out)
        if parsed.out
        else store.get_url(f"comparisons/{generate_unique_name()}")
    )
    results = _run_on_ray(cells, parsed.ray) if parsed.ray else _run_sequentially(cells)
    if all(result.get("is_input_error") for result in results):
        raise InputError(results[0]["error"])
    runs = [read_run(store, result["run"]) if "run" in result else None for result in results]
    cell_results = [
        Results(store, run) if run else str(result["error"])
        for run, result in zip(runs, results, strict=True)
    ]
    return write_comparison(study, cells, cell_results, directory)


def run_cell(request: str, directory: str) -> dict[str, Any]:
    """Return the `run` id or the `error`. Relative paths start at `directory`, if this machine has it."""
    gc.collect()  # if the last cell failed, its traceback holds its encoders in a reference cycle
    parsed = Request.model_validate_json(request)
    with chdir(directory if os.path.isdir(directory) else "."):
        try:
            check_destinations(resolved := resolve_run(parsed))
            with reuse_resolved(resolved):
                run_id = (execute_if_cached(resolved) or adapt(**parsed.model_dump()))["run"]
            if run := read_run(resolved.store, run_id):
                run.model_copy(update={"trial": True}).save(resolved.store)
            return {"run": run_id}
        except Exception as error:  # such as a lack of memory, which must not cost the other cells
            message = str(error) if isinstance(error, OvdaError | OSError) else repr(error)
            return {"error": redact_credentials(message), "is_input_error": isinstance(error, InputError)}


def _run_sequentially(cells: list[Cell]) -> list[dict[str, Any]]:
    results = []
    for number, cell in enumerate(cells, 1):
        log_warning(f"{number} of {len(cells)}: {cell.request.source}, {cell.row}, seed {cell.request.seed}")
        results.append(run_cell(cell.request.model_dump_json(), os.getcwd()))
    return results


def _run_on_ray(cells: list[Cell], address: str) -> list[dict[str, Any]]:
    """One cell of each source and model runs first, so that the others find its features."""
    first_indexes = {
        (cell.request.source, cell.request.model): index for index, cell in reversed(list(enumerate(cells)))
    }
    first_wave, task, results = set(first_indexes.values()), create_retrying_task(run_cell, "cell"), {}
    with open_ray_runner(address, (cells[0].request.settings or {}).get("encode.device") != "cpu") as runner:
        for wave in (first_wave, set(range(len(cells))) - first_wave):
            futures = {
                index: runner.submit(
                    task, {"request": cells[index].request.model_dump_json(), "directory": os.getcwd()}
                )
                for index in sorted(wave)
            }
            for index, future in futures.items():
                result = future.result(raise_on_failure=False)
                results[index] = result if isinstance(result, dict) else {"error": repr(result)}
                log_warning(f"{len(results)} of {len(cells)} cells have ended.")
    return [results[index] for index in range(len(cells))]
