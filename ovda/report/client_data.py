"""The data for the report's scripts: a sample of the images, and the run's answers."""

from typing import Any

import polars as pl

from ovda.datasets.source import Source
from ovda.io.hashing import compute_cache_key
from ovda.io.tables import FORMULA_START
from ovda.report.image_selection import select_report_images
from ovda.report.thumbnails import create_thumbnails
from ovda.runs.remembered import read_run_classes
from ovda.runs.results import Results
from ovda.web.image_table import read_image_table, read_run_answers
from ovda.web.page_state import build_page_state, describe_run, index_images
from ovda.web.previews import read_model_spec


def build_client_data(results: Results) -> dict[str, Any]:
    classes, source = read_run_classes(results), results.run.source
    table = index_images(read_image_table(results), classes, read_run_answers(results))
    selection = select_report_images(table)
    table = table.filter(pl.col("digest").is_in(selection.included))
    urls = create_thumbnails(
        Source(source),
        table.filter(pl.col("digest").is_in(selection.with_thumbnail)),
        {*selection.queue, *selection.spot_checks},
        read_model_spec(results).preprocessing.bands,
    )
    indexes = {digest: index for index, digest in enumerate(table["digest"])}
    state = build_page_state(table, classes)
    state["groups"] = [
        {"images": [indexes[digest]], "label": state["labels"][indexes[digest]]} for digest in selection.queue
    ]
    state["spotCheckImages"] = [indexes[digest] for digest in selection.spot_checks]
    return describe_run(results.run) | {
        "paths": table["path"].to_list(),
        "state": state,
        "offline": {
            "storageKey": compute_cache_key(source),
            "digests": list(indexes),
            "thumbnails": [urls.get(digest) for digest in indexes],
            "aliases": [(alias, entry.name) for entry in classes.entries for alias in entry.aliases],
            "formulaStart": FORMULA_START,
        },
    }
