"""Adds, renames, rewords and merges classes. A former name becomes an alias, so no label file breaks."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from ovda.datasets.class_names import (
    ClassList,
    ClassName,
    create_class_name,
    format_prompt_name,
    normalize_name,
)
from ovda.errors import InputError


class ClassEdit(BaseModel):
    action: Literal["add", "rename", "reword", "merge"]
    name: str
    value: str = ""
    """The new name, the new wording, or the class to merge into."""


def edit_classes(classes: ClassList, edit: ClassEdit) -> ClassList:
    """Raises `InputError` if the result is not a valid class list."""
    if edit.action == "add":
        _check_name_is_free(classes, edit.name)
        return add_missing_classes(classes, [create_class_name(edit.name)])
    entries = {entry.name: entry for entry in classes.entries}
    if (entry := entries.get(classes.find(edit.name) or "")) is None or entry.name == classes.background:
        raise InputError(f"There is no class {edit.name!r} to {edit.action}.")
    if edit.action == "reword":
        entries[entry.name] = entry._replace(prompt_name=edit.value or format_prompt_name(entry.name))
    elif edit.action == "rename":
        _check_name_is_free(classes, edit.value, entry.name)
        entries[entry.name] = _rename_class(entry, edit.value)
    else:
        target_name = classes.find_label(edit.value)
        if target_name in (None, entry.name):
            raise InputError(f"Cannot merge {entry.name!r} into {edit.value!r}, which is not another class.")
        assert target_name is not None
        target = entries.get(target_name) or create_class_name(target_name)
        entries[target_name] = _add_aliases(target, [entry.name, entry.directory_name, *entry.aliases])
        del entries[entry.name]
    return ClassList(list(entries.values()), classes.background)


def add_missing_classes(classes: ClassList, entries: Iterable[ClassName]) -> ClassList:
    """Return `classes` with those `entries` whose names mean none of them."""
    missing = {normalize_name(entry.name): entry for entry in entries if not classes.find_label(entry.name)}
    return ClassList([*classes.entries, *missing.values()], classes.background) if missing else classes


def _check_name_is_free(classes: ClassList, name: str, allowed_owner: str | None = None) -> None:
    if (owner := classes.find_label(name)) not in (None, allowed_owner):
        raise InputError(
            f"{name!r} already means the class {owner!r}. Choose another name, or merge the two."
        )


def _rename_class(entry: ClassName, name: str) -> ClassName:
    has_custom_prompt_name = entry.prompt_name != format_prompt_name(entry.name)
    prompt_name = entry.prompt_name if has_custom_prompt_name else format_prompt_name(name)
    return _add_aliases(entry._replace(name=name, prompt_name=prompt_name), [entry.name])


def _add_aliases(entry: ClassName, aliases: list[str]) -> ClassName:
    distinct = {normalize_name(alias): alias for alias in [*entry.aliases, *aliases]}
    distinct.pop(normalize_name(entry.name), None)
    return entry._replace(aliases=tuple(distinct.values()))
