"""Distinguishes class directories from directories named after splits, dates and ids."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from ovda.errors import InputError, format_truncated_list

SPLIT_NAME = re.compile(
    r"(?:seg_)?(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"(?:[-_ ]?(?:set|data|images|imgs|split|\d+))?",
    re.IGNORECASE,
)
YEAR, MONTH, DAY = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
MONTH_NAME = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t(ember)?)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)"
)
NON_CLASS_PATTERNS = {
    "dates": re.compile(
        rf"(.*\D)?({YEAR}[-_. ]\d\d?[-_. ]\d\d?|\d\d?[-_. ]\d\d?[-_. ]{YEAR}"
        rf"|{YEAR}{MONTH}{DAY}(\d{{6}})?)(\D.*)?"
        rf"|{YEAR}[-_. ]({MONTH}|[1-9]|q[1-4]|w\d\d)|{YEAR}[-_.]{MONTH}[-_ ]\D.*|{MONTH}[-_.]{YEAR}"
        rf"|\d\d[-_.]\d\d[-_.]\d\d|(\d\d?[-_. ]*)?{MONTH_NAME}[-_., ]*(\d\d?[-_., ]+)?{YEAR}"
        rf"|{YEAR}[-_. ]*{MONTH_NAME}([-_. ]*\d\d?)?|photos from {YEAR}",
        re.IGNORECASE,
    ),
    "camera directories": re.compile(
        r"[1-9]\d\d(?=\w*[A-Z_])[A-Z0-9_]{5}|(?i:dcim|camera (roll|uploads)|(img|dsc[fn]?)[-_]?\d+"
        r"|1\d\d(apple|canon|nikon|gopro|media|msdcf|olymp|andro|_pana|_fuji))"
    ),
    "ids": re.compile(
        r"n\d{8}|\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?|(?=.*\d)[0-9a-f]{12,}|\d{10,}", re.IGNORECASE
    ),
    "placeholders": re.compile(
        r"(batch|shard|chunk|fold|folder|split|session|cam)[-_ ]?\d+|(new|untitled) folder( \(?\d+\)?)?",
        re.IGNORECASE,
    ),
}
# One such name may be a class, as `2000` is among numbers. All of them together are dates.
PARTIAL_DATE = re.compile(rf"{YEAR}{MONTH}?|(\d\d?[-_. ]*)?{MONTH_NAME}", re.IGNORECASE)
UNLABELLED_SPLIT_NAME = re.compile(r"unlabell?ed|holdout|eval|dev", re.IGNORECASE)


def get_split_kind(name: str) -> str | None:
    """Return `train`, `validation` or `test` if `name` names such a split."""
    return match.lastgroup if (match := SPLIT_NAME.fullmatch(name)) else None


def find_split_depth(image_counts: Mapping[str, int]) -> int | None:
    """Return the index of the path component that names the split. `image_counts` is by directory."""
    paths = [(directory.split("/"), count) for directory, count in image_counts.items() if directory]
    total = sum(count for _, count in paths)
    for depth in range(max((len(names) for names, _ in paths), default=0)):
        counts: Counter[str | None] = Counter()
        for names, count in paths:
            counts[get_split_kind(names[depth]) if depth < len(names) else None] += count
        other_count = counts.pop(None, 0)
        # A single split name beside other names may be a class, and splits that hold a minority of
        # the images must not exclude the majority.
        if not other_count or (len(counts) > 1 and other_count < total / 2):
            return depth
        if depth == 0 and {"train", "test"} <= counts.keys():
            return depth
    return None


def check_class_directories(subpaths: Mapping[str, Collection[str]], location: str) -> None:
    """Raise `InputError` if a key of `subpaths` (see `group_by_class_directory`) is not a class name."""
    non_class_names = {
        kind: list(filter(pattern.fullmatch, subpaths)) for kind, pattern in NON_CLASS_PATTERNS.items()
    }
    if all(map(PARTIAL_DATE.fullmatch, subpaths)):
        non_class_names["dates"] = list(subpaths)
    non_class_names["splits"] = [name for name in subpaths if _is_split_among_classes(name, subpaths)]
    for kind, names in non_class_names.items():
        if names:
            raise InputError(
                f"No class names: directories in {location} are named like {kind}, not classes: "
                f"{format_truncated_list(map(repr, names))}. Give --classes a,b,c or a file of names."
            )


def _is_split_among_classes(name: str, subpaths: Mapping[str, Collection[str]]) -> bool:
    if name.lower() == "train":  # a class (the vehicle), unless siblings or children imply a split
        has_class_directories = "" not in subpaths[name] and len(subpaths[name]) > 1
        return any(map(UNLABELLED_SPLIT_NAME.fullmatch, subpaths)) or (
            has_class_directories and any("" in paths for paths in subpaths.values())
        )
    if name.lower() == "valid":
        return "invalid" not in map(str.lower, subpaths)
    return get_split_kind(name) is not None
