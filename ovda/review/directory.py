"""The files of a review: its answers, its edited classes, and the manifest that repeats the run."""

import json
import re
import shlex
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError

from ovda.datasets.class_names import ClassList, ClassName, create_class_name
from ovda.datasets.manifest import read_manifest, resolve_data_location
from ovda.errors import InputError
from ovda.io.filesystems import replace_file
from ovda.io.terminal import log_warning
from ovda.pipeline.request import Request
from ovda.review.answer_file import AnswerFile
from ovda.review.class_edits import add_missing_classes
from ovda.runs.manifest_writer import format_manifest
from ovda.runs.remembered import get_run_request, read_run_classes
from ovda.runs.results import Results
from ovda.web.image_table import ANSWER_KINDS, read_run_answers

MANIFEST_FILE, CLASSES_FILE, LABELS_FILE = "review.yaml", "classes.json", "labels.csv"
MANIFEST_HEADER = "# `ovda review` overwrites this file. Edit a copy.\n"


class _SavedClasses(BaseModel):
    entries: list[ClassName]
    background: str | None


class ReviewDirectory:
    def __init__(self, path: Path, results: Results, images: pl.DataFrame) -> None:
        """Open or create the files in `path`, and add the run's answers and classes to them."""
        self.path, self.labels_file, run = path, path / LABELS_FILE, results.run
        self._dataset_name = run.dataset
        # The answers are flags of the command, which keeps its run from becoming the current one.
        overrides = dict.fromkeys([*ANSWER_KINDS, "out"]) | {"method": run.method, "model": run.model}
        self._run_request = get_run_request(results).model_copy(update=overrides)
        self.files = {kind: AnswerFile(path / f"{kind}.csv", run.source, images) for kind in ANSWER_KINDS}
        self._check_source(run.source, images)
        run_classes = read_run_classes(results)
        self.classes = add_missing_classes(self._read_saved_classes(run_classes), run_classes.entries)
        self._write_manifest(self.classes)  # first, because it marks the directory as a review's
        self.add_run_answers(results)
        labels = [label for file in self.files.values() for label in file.answers["label"].unique().sort()]
        self.classes = add_missing_classes(self.classes, map(create_class_name, labels))
        self._write_manifest(self.classes)

    def add_run_answers(self, results: Results) -> None:
        for kind, answers in read_run_answers(results).items():
            self.files[kind].add_run_answers(answers)

    def set_classes(self, classes: ClassList) -> None:
        self._write_manifest(classes)
        saved = _SavedClasses(entries=classes.entries, background=classes.background)
        replace_file(str(self.path / CLASSES_FILE), saved.model_dump_json(indent=1).encode())
        self.classes = classes

    def build_request(self) -> Request:
        """Return the run with the present classes and answers."""
        truth = self.files["truth"]
        return Request(
            source=str(self.path / MANIFEST_FILE),
            corrections=str(self.files["corrections"].path),
            truth=str(truth.path) if len(truth.answers) else None,
            sample=self._run_request.sample,
            store=self._run_request.store,
            out=str(self.labels_file),
        )

    def _write_manifest(self, classes: ClassList) -> None:
        manifest = format_manifest(self._run_request, classes, str(self.path))
        if not re.search("^name:", manifest, re.MULTILINE):  # the default would be this file's stem
            manifest = f"name: {json.dumps(self._dataset_name, ensure_ascii=False)}\n{manifest}"
        replace_file(str(self.path / MANIFEST_FILE), (MANIFEST_HEADER + manifest).encode())

    def _read_saved_classes(self, run_classes: ClassList) -> ClassList:
        if not (file := self.path / CLASSES_FILE).exists():
            return run_classes
        try:
            saved = _SavedClasses.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(f"{file} is damaged. Delete it to use the run's classes.") from error
        classes = ClassList(saved.entries, saved.background)
        if _list_wordings(classes) != _list_wordings(run_classes):
            log_warning(f"Using the classes as last edited. Delete {file} to use the run's.")
        return classes

    def _check_source(self, source: str, images: pl.DataFrame) -> None:
        """A data set that has moved continues its review. Another one of the same name must not."""
        digests = pl.concat(file.answers["digest"] for file in self.files.values())
        if digests.is_empty() or digests.is_in(images["digest"].implode()).any():
            return
        manifest = read_manifest(str(self.path / MANIFEST_FILE))
        if resolve_data_location(manifest, str(self.path)) != source:
            raise InputError(f"{self.path} holds the review of {manifest.data}. Give another --out.")


def check_review_directory(path: Path) -> None:
    """Raise `InputError` unless `path` is new, empty, or an earlier review's."""
    is_used = path.is_file() or any(not file.name.startswith(".") for file in path.glob("*"))
    if is_used and not (path / MANIFEST_FILE).exists():
        raise InputError(f"{path} exists and is not a review's directory. Give another --out.")


def format_command(request: Request) -> str:
    options = request.model_dump(exclude={"source"}, exclude_defaults=True)
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return shlex.join(["ovda", "adapt", request.source, *words])


def _list_wordings(classes: ClassList) -> list[tuple[str, str]]:
    classes = classes.with_background()
    return list(zip(classes.names, classes.prompt_names, strict=True))
