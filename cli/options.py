"""The options that commands share: those that describe a job, and those that choose a run."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ovda.errors import InputError
from ovda.methods import DEFAULT_METHOD, DEFAULT_MODEL, METHODS, PAPER_MODEL
from ovda.stages.names import STAGE_NAMES, StageName

if TYPE_CHECKING:
    from ovda.pipeline.request import Request
    from ovda.runs.results import Results

SOURCE_HELP = (
    "a folder, archive or fsspec URL of images, a .txt, .csv or .parquet list of image paths, "
    "a manifest file, or a shipped manifest's name"
)


def add_job_options(parser: ArgumentParser, is_comparison: bool = False) -> None:
    """With `is_comparison`, --method and --model are repeatable and --out is a directory."""
    add, action = parser.add_argument, "append" if is_comparison else "store"
    add(
        "--classes",
        metavar="FILE|a,b,c",
        help="the class names; one name alone asks a yes/no question (default: the names of the sub-folders)",
    )
    add(
        "--template",
        action="append",
        dest="templates",
        metavar="TEXT",
        help="a prompt with {} for the name, a .txt file of them, or open_clip for its 80; "
        "repeat it for more (default: 'a photo of a {}.')",
    )
    add(
        "--method",
        action=action,
        help=f"one of: {', '.join(METHODS)} (default: {DEFAULT_METHOD})",
    )
    add(
        "--model",
        action=action,
        metavar="NAME",
        help="an open_clip name, NAME:TAG, hf-hub:org/repo or a folder "
        f"(default: {DEFAULT_MODEL}, but {PAPER_MODEL} for the papers' methods)",
    )
    add(
        "--teacher",
        action="append",
        dest="teachers",
        metavar="NAME",
        help="a model that makes the pseudo-labels; repeat it for an ensemble "
        "(default: the model itself, and any that the method adds)",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="SECTION.KEY=VALUE",
        help="a setting, such as labels.k=8",
    )
    add("--corrections", metavar="FILE", help="known labels to keep and to learn from: a path,label table")
    add("--truth", metavar="FILE", help="true labels that only score: a path,label table of any images")
    add("--background", metavar="NAME", help="a class for the images that belong to none of the others")
    add("--seed", type=int, metavar="N", help="seeds training and the sample (default: 0)")
    add("--sample", type=int, metavar="N", help="a quick trial on at most N images of each split")
    add("--root", metavar="URL", help="the folder in which a manifest's data lies")
    if is_comparison:
        add("--out", metavar="FOLDER", help="where the results go (default: a new folder in the store)")
    else:
        add("--out", metavar="FILE", help="also write the labels to this .csv or .parquet file")
        add_column_options(parser)
    add("--until", choices=STAGE_NAMES, metavar="STAGE", help=f"stop after one of: {', '.join(STAGE_NAMES)}")
    add(
        "--refresh",
        action="append",
        choices=STAGE_NAMES,
        metavar="STAGE",
        help="recompute this stage, and what follows if its result changes",
    )


def add_column_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--probabilities",
        action="store_true",
        help="add a column with each class's probability to the labels",
    )
    add("--embeddings", action="store_true", help="add each image's embedding to --out, a .parquet file")


def parse_request(arguments: Namespace) -> Request:
    from ovda.config import parse_config
    from ovda.pipeline.request import Request

    settings = parse_assignments(arguments.set, "--set", "labels.k=8")
    fields = {name: value for name, value in vars(arguments).items() if name in Request.model_fields}
    request = parse_config(Request, fields | {"settings": settings}, prefix="--")
    if (request.probabilities or request.embeddings) and not request.out:
        raise InputError("--probabilities and --embeddings add columns to the file of --out. Give one.")
    return request


def parse_assignments(assignments: list[str], flag: str, example: str) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"{flag} {assignment} has no value. Write it like {flag} {example}.")
        values[key.strip()] = value.strip()
    return values


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--run",
        help="a run id from `ovda status`, a unique prefix, current or previous "
        "(default: the current or else the latest complete one)",
    )
    add("--dataset", metavar="NAME", help="which data set, in a store with several")


def load_results(arguments: Namespace, stage: StageName, prefer_current: bool = False) -> Results:
    """Return the results of the run that `find_run` selects."""
    from ovda.pipeline.request import open_store
    from ovda.runs.results import Results
    from ovda.runs.run_selection import find_run

    store = open_store(arguments.store)
    return Results(store, find_run(store, stage, arguments.run, arguments.dataset, prefer_current))
