"""Label Studio's exported tasks: the choice that was made for each, and the image that it names."""

import re
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from ovda.errors import InputError, format_truncated_list

LOCAL_FILE_URL = re.compile(r"(https?://[^/]+)?/data/local-files/?\?d=/?(?P<path>.*)")
UPLOAD_URL = re.compile(r".*/upload/\d+/([0-9a-f]{8}-)?(?P<name>[^/]+)")


class _Value(BaseModel):
    choices: list[str] = []


class _Result(BaseModel):
    from_name: str = ""
    value: _Value = _Value()


class _Annotation(BaseModel):
    result: list[_Result] | None = None
    was_cancelled: bool = False
    ground_truth: bool = False

    @property
    def choices(self) -> set[str]:
        """Those of the control named `label` if there is one, else those of every control."""
        results = self.result or []
        named_results = [result for result in results if result.from_name == "label"]
        return {choice for result in named_results or results for choice in result.value.choices}


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def flatten_task(record: dict[str, Any]) -> dict[str, Any]:
    """Return the task's data with `label`, which is empty without an annotation. Predictions are ignored."""
    try:
        task = _Task.model_validate(record)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(map(str, first_error["loc"]))
        raise InputError(f"{key} is not as in a Label Studio task: {first_error['msg']}.") from error
    annotations = [item for item in task.annotations if item.choices and not item.was_cancelled]
    annotations = [item for item in annotations if item.ground_truth] or annotations
    if len(choices := {choice for item in annotations for choice in item.choices}) > 1:
        raise InputError(
            f"the task with id {record.get('id')} has the choices "
            f"{format_truncated_list(map(repr, sorted(choices)))}. Keep one, or mark one as ground truth."
        )
    return task.data | {"label": next(iter(choices), "")}


def parse_image_url(url: str) -> str:
    """Return the path in a task's `image`. That of a local file is made absolute, as its root is unknown."""
    url = url.strip()
    if match := LOCAL_FILE_URL.fullmatch(url):
        return "/" + unquote(match["path"])
    if match := UPLOAD_URL.fullmatch(url):
        return unquote(match["name"])
    return unquote(url.partition("?")[0]) if re.match("https?://", url) else url
