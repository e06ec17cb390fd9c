"""Starts an `adapt` run from the command line, importing torch and Prefect only if there is work."""

from typing import Any

from ovda.errors import TransientError
from ovda.flows.console import filter_console_log
from ovda.io.terminal import log_warning
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import ResolvedRun, resolve_run, reuse_resolved
from ovda.runs.early_exit import record_interruption
from ovda.runs.executor import check_destinations, execute_if_cached


def launch_adapt(request: Request) -> dict[str, Any]:
    check_destinations(run := resolve_run(request))
    with record_interruption(run):
        return execute_if_cached(run) or run_flow(run)


def run_flow(run: ResolvedRun) -> dict[str, Any]:
    dataset, method = run.dataset, run.config.options.method
    image_count, class_count = len(dataset.all_files), len(dataset.classes.names)
    log_warning(f"{dataset.name}: {image_count:,} images, {class_count:,} classes, {method}.")
    log_warning("Loading the libraries and the models.")
    from ovda.flows.embedded import start_embedded_server

    start_embedded_server()  # it starts while torch and the models load
    from ovda.flows.adaptation import adapt
    from ovda.pipeline.preflight import prepare_models
    from ovda.tasks.retries import is_transient_error

    filter_console_log()
    try:
        run = prepare_models(run)  # the flow does this too, with retries, but only once its server is up
    except TransientError as error:
        if not is_transient_error(error):
            raise
        log_warning(f"{error} It will be tried again.")
    with reuse_resolved(run):
        return adapt(**run.request.model_dump())
