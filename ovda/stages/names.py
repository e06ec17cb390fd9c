"""The stages, in the order in which they run."""

from typing import Literal, get_args

StageName = Literal[
    "index",
    "prompts",
    "encode-images",
    "encode-text",
    "pseudo-label",
    "encode-views",
    "train",
    "predict",
    "evaluate",
]
STAGE_NAMES: tuple[StageName, ...] = get_args(StageName)
