"""Class names, their forms in prompts, and their matching to directory names and table cells."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import pairwise, permutations
from typing import NamedTuple

from ovda.errors import InputError
from ovda.io.limits import MAX_CLASSES, MAX_NAME_LENGTH

# Matches in a name's case pattern, where `A` is an upper-case letter and `a` a lower-case one.
WORD_BOUNDARY = re.compile(r"(?<=[Aa]a)(?=Aa)|(?<=[Aa]aa)(?=AA)|(?<=A)(?=Aaa)|(?<=Aa)(?=AAa)")
NAME_PARTICLE = re.compile(r"(Mc|(?<![^\W_])(De|Di|Du|La|Le))\Z")

NONE_OF_THESE = "none of these"
"""The label of an image that belongs to no listed class."""
BACKGROUND_PROMPT_NAME = "something else"  # text encoders embed "no zebra" close to "zebra"
NEGATIONS = ("no", "not", "non", "without")
NEGATED_NAME = re.compile(rf"(({'|'.join(NEGATIONS)})[ -](an? )?|non)(?P<subject>.+)", re.IGNORECASE)
NAME_PREFIX = re.compile(r"^(with )?(an? )?", re.IGNORECASE)


class ClassName(NamedTuple):
    name: str
    """Appears unchanged in every result."""
    prompt_name: str
    """Replaces `{}` in templates."""
    directory_name: str
    """An additional directory name whose images have this class as their true label."""
    descriptions: Sequence[str]
    """User-written prompts, used in addition to the templates."""
    aliases: Sequence[str] = ()
    """Other names that mean this class in label files and directories, such as its former names."""


def create_class_name(
    name: str,
    prompt_name: str | None = None,
    directory_name: str | None = None,
    descriptions: Sequence[str] = (),
    aliases: Sequence[str] = (),
) -> ClassName:
    prompt_name = prompt_name or format_prompt_name(name)
    return ClassName(name, prompt_name, directory_name or name, descriptions, aliases)


def format_prompt_name(name: str) -> str:
    """Split `back_pack` and `AnnualCrop` into words. `iPhone` and `McIntosh` are not split."""
    spaced_name = _split_camel_case(unicodedata.normalize("NFC", name)).replace("_", " ")
    if spaced_name.startswith("/"):  # SUN397's /a/apartment_building/outdoor
        spaced_name = re.sub("^/[a-z]/", "", spaced_name).replace("/", " ")
    return " ".join(spaced_name.split())


def _split_camel_case(name: str) -> str:
    case_pattern = "".join("A" if char.isupper() else "a" if char.islower() else " " for char in name)
    boundaries = [
        match.start()
        for match in WORD_BOUNDARY.finditer(case_pattern)
        if not NAME_PARTICLE.search(name, max(match.start() - 2, 0), match.start())
    ]
    return " ".join(name[start:end] for start, end in pairwise([0, *boundaries, len(name)]))


def normalize_name(name: str) -> str:
    """Return `name` case-folded, without whitespace, underscores or hyphens between words."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFC", name).casefold())


class ClassList:
    """Two or more classes with distinct normalized names, in the user's order.

    One name, or a name and its negation, is a yes/no question: the negative class is the background.
    """

    def __init__(self, classes: Sequence[ClassName], background: str | None = None) -> None:
        """`background` names the catch-all class. It is appended unless it is in `classes`."""
        self.entries = list(classes)
        """As given, without an appended background class."""
        background = background or _infer_background(classes)
        classes = _add_background(classes, background) if background else classes
        if len(classes) < 2:
            description = f"only the background class, {classes[0].name!r}" if classes else "no class"
            raise InputError(f"There is {description}. Give --classes a,b or a file.")
        if len(classes) > MAX_CLASSES:
            raise InputError(f"There are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
        self.names = [entry.name for entry in classes]
        self.prompt_names = [entry.prompt_name for entry in classes]
        self.descriptions = {entry.name: list(entry.descriptions) for entry in classes if entry.descriptions}
        self._by_normalized_name = _index_names(classes)
        self.background = self.find(background) if background else None
        self.positive_class = get_positive_class(self.names, self.background)
        if self.background:
            self._by_normalized_name.setdefault(normalize_name(NONE_OF_THESE), self.background)
        if self.background and self.positive_class:
            self._by_normalized_name.setdefault("yes", self.positive_class)
            for text in ("no", *(f"{word} {self.positive_class}" for word in NEGATIONS)):
                self._by_normalized_name.setdefault(normalize_name(text), self.background)

    def find(self, text: str) -> str | None:
        """Return the class that a directory name or table cell matches, or None."""
        return self._by_normalized_name.get(normalize_name(text))

    def find_label(self, text: str) -> str | None:
        """Like `find`, but `NONE_OF_THESE` is returned as it is if there is no background class."""
        return self.find(text) or (NONE_OF_THESE if _is_none_of_these(text) else None)

    def with_background(self) -> ClassList:
        """Return these classes with a background class, which is `NONE_OF_THESE` unless there is one."""
        return self if self.background else ClassList(self.entries, NONE_OF_THESE)

    def with_aliases(self, name: str, aliases: Iterable[str]) -> ClassList:
        """Return a copy in which those `aliases` that match no class mean the class `name`."""
        classes = copy(self)
        classes._by_normalized_name = (
            dict.fromkeys(map(normalize_name, aliases), name) | self._by_normalized_name
        )
        return classes


def get_positive_class(names: Sequence[str], background: str | None) -> str | None:
    """Return the class that a yes/no question asks for, or None if `names` are no such question."""
    return next(name for name in names if name != background) if background and len(names) == 2 else None


def _is_none_of_these(text: str) -> bool:
    return normalize_name(text) == normalize_name(NONE_OF_THESE)


def _is_negation(name: str, positive_name: str) -> bool:
    match = NEGATED_NAME.fullmatch(format_prompt_name(name))
    subject = NAME_PREFIX.sub("", format_prompt_name(positive_name))
    return match is not None and normalize_name(match["subject"]) == normalize_name(subject)


def _infer_background(classes: Sequence[ClassName]) -> str | None:
    for entry in classes:
        if any(map(_is_none_of_these, (entry.name, *entry.aliases))):
            return entry.name
    if len(classes) == 1:
        return f"no {classes[0].name}"
    pairs = permutations(classes) if len(classes) == 2 else []
    return next((first.name for first, second in pairs if _is_negation(first.name, second.name)), None)


def _add_background(classes: Sequence[ClassName], background: str) -> list[ClassName]:
    """Return `classes` with `background`. If that name describes no image, its prompt is a generic one."""
    entries = list(classes)
    if not (name := _index_names(entries).get(normalize_name(background))):
        entries.append(create_class_name(name := background))
    is_contentless = _is_none_of_these(name) or any(_is_negation(name, entry.name) for entry in entries)
    if not is_contentless or any(entry.prompt_name.casefold() == BACKGROUND_PROMPT_NAME for entry in entries):
        return entries
    return [
        entry._replace(prompt_name=BACKGROUND_PROMPT_NAME)
        if (entry.name, entry.prompt_name) == (name, format_prompt_name(name))
        else entry
        for entry in entries
    ]


def _index_names(classes: Sequence[ClassName]) -> dict[str, str]:
    """Return class names by each normalized text that means them. Raises `InputError` for invalid names."""
    by_normalized_name: dict[str, str] = {}
    by_prompt_name: dict[str, str] = {}
    for name, prompt_name, *_ in classes:
        if max(len(name), len(prompt_name)) > MAX_NAME_LENGTH:
            raise InputError(
                f"The class name {name[:40]!r}... has over {MAX_NAME_LENGTH:,} characters. Shorten it."
            )
        if re.search("[\0\ud800-\udfff]", name + prompt_name):
            raise InputError(f"The class name {name!a} is not UTF-8 text. Type or save it again.")
        if not prompt_name.strip():
            raise InputError(f"The class name {name!r} has no words. Rename or remove it.")
        if duplicate := by_normalized_name.get(normalize_name(name)) or by_prompt_name.get(
            prompt_name.casefold()
        ):
            raise InputError(
                f"The classes {duplicate!r} and {name!r} have the same normalized name or prompt, so one "
                "could never be predicted. "
                "Remove one, or rename them, as in 'crane bird' and 'crane machine'."
            )
        by_normalized_name[normalize_name(name)] = by_prompt_name[prompt_name.casefold()] = name
    for entry in classes:
        for alias in filter(normalize_name, entry.aliases):
            if (owner := by_normalized_name.setdefault(normalize_name(alias), entry.name)) != entry.name:
                raise InputError(
                    f"The alias {alias!r} of {entry.name!r} also means the class {owner!r}. "
                    "Remove the alias, or that class if the two are merged."
                )
    for entry in classes:
        by_normalized_name.setdefault(normalize_name(entry.directory_name), entry.name)
        by_normalized_name.setdefault(normalize_name(entry.prompt_name), entry.name)
    return by_normalized_name
