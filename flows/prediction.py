"""The `predict` flow: labels for new images, without adapting again."""

from pathlib import Path
from typing import Any

from prefect import get_run_logger

from ovda.flows.common import Method, parse_parameters, resolve_flow_run, run_auxiliary_task
from ovda.flows.guarded_flow import create_flow
from ovda.io.hashing import generate_unique_name
from ovda.outputs.tables import write_table
from ovda.pipeline.request import Request
from ovda.runs.early_exit import record_predict_failure
from ovda.runs.executor import log_notices
from ovda.runs.new_images import predict_new_images
from ovda.runs.overview import describe_prediction, format_predict_overview
from ovda.runs.predict_records import PredictRun
from ovda.tasks.publish import publish_overview
from ovda.tasks.run_log import forward_notices


@create_flow
def predict(
    source: str | Path,
    method: Method | None = None,
    root: str | Path | None = None,
    store: str | Path | None = None,
    out: str | Path | None = None,
) -> dict[str, Any]:
    """Label the images that a data set's current run has not seen, with that run's classifier.

    Args:
        source: A manifest file, or the name of a shipped manifest.
        method: Whose current classifier to use. By default the manifest's method.
        root: The directory in which the manifest's data lies.
        store: The directory or fsspec URL that holds every result.
        out: A .csv or .parquet file for the labels.
    """
    run = resolve_flow_run(parse_parameters(Request, locals()), is_prediction=True)
    run_id = generate_unique_name()

    def predict_and_record() -> tuple[dict[str, Any], str]:
        table, summary = predict_new_images(run)
        if run.output_path:
            write_table(table, run.output_path)
        record = PredictRun.model_validate(
            summary
            | {
                "id": run_id,
                "dataset": run.dataset.name,
                "state": "complete",
                "classifier_run": summary["run"],
            }
        )
        record.save(run.store)
        get_run_logger().info(describe_prediction(record))
        return summary, format_predict_overview(record, table)

    with forward_notices():
        log_notices(run)
        try:
            summary, overview = run_auxiliary_task("label-new-images", predict_and_record)
        except Exception as error:
            record_predict_failure(run.request, error, run.dataset.name)
            raise
    publish_overview(f"{run.dataset.name} predict", f"Summary of predict run {run_id}", overview)
    return summary
