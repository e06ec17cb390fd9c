"""Validates `--out` before a run starts."""

import os
from collections.abc import Sequence

from ovda.errors import InputError
from ovda.io.filesystems import resolve_location
from ovda.io.tables import check_table_name
from ovda.stages.names import StageName


def resolve_output_path(
    raw_path: str | None, until: StageName | None, input_files: Sequence[str]
) -> str | None:
    if raw_path is None:
        return None
    output_path = resolve_location(raw_path)
    check_table_name(output_path)
    if until not in (None, "predict", "evaluate"):
        raise InputError(
            f"--out takes the final labels, which --until {until} stops short of. "
            f"For that stage's table, run `ovda show {until} --out FILE` afterwards."
        )
    if os.path.realpath(output_path) in [os.path.realpath(file) for file in input_files]:
        raise InputError(f"--out would overwrite {output_path}, which this run reads. Choose another name.")
    return output_path
