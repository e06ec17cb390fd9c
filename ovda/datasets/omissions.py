"""Counts of the files that get no label, by reason, and the notices that report them."""

from collections import Counter
from typing import Literal

from ovda.errors import format_truncated_list

Reason = Literal[
    "outside_splits",
    "train_split",
    "not_sampled",
    "excluded",
    "unsupported_extension",
    "hidden_file",
    "special_file",
    "duplicate_member",
    "ignored_directory",
    "unreadable_directory",
]
OmissionCounts = dict[Reason, Counter[str]]
"""For each reason that applies, the count per extension, directory or split."""

MAX_IGNORED_FILES = 10_000
"""Files that are examined per ignored directory. Snapshots can be many times the size of the source."""
MAX_LISTED_GROUPS = 10
MESSAGES: dict[Reason, str] = {
    "outside_splits": "Images outside the two splits are not used",
    "train_split": "Images of the train split are adapted on, but get no label",
    "not_sampled": "Images outside --sample are not used",
    "excluded": "Images that `exclude` matches are not used",
    "unsupported_extension": "Files without a supported image extension are not used",
    "hidden_file": "Hidden files are not used",
    "special_file": "Special files, and symbolic links in archives, are not used",
    "duplicate_member": "Of archive members with the same path, only one is used",
    "ignored_directory": "Images in hidden or system directories are not used",
    "unreadable_directory": "Directories without read permission are skipped",
}


def format_counts(counts: Counter[str]) -> str:
    """Return, for example, `.dng (4), .mp4 (1); 5 in total`."""
    groups = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    text = format_truncated_list((f"{name} ({count:,})" for name, count in groups), MAX_LISTED_GROUPS)
    return f"{text}; {counts.total():,} in total" if len(counts) > 1 else text


def format_omissions(omitted: OmissionCounts) -> list[str]:
    return [
        f"{message}: {format_counts(omitted[reason])}."
        for reason, message in MESSAGES.items()
        if reason in omitted
    ]
