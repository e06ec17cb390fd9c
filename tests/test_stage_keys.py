"""A step's key covers everything that its stage can read."""

from collections import defaultdict
from dataclasses import fields, is_dataclass, replace
from types import SimpleNamespace

import polars as pl
import pytest
from pydantic import BaseModel

from ovda.datasets.source import ImageFile
from ovda.learners.frozen.tip_adapter import TipAdapter
from ovda.methods import LABELERS, METHODS, load_labeler_class
from ovda.pipeline.plan import UNPINNED_SPEC, build_plan
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.stages.keys import iter_inputs

UNKEYED_FIELDS = {"checkpoint_seconds", "timeout", "retries"}
"""They set when state is saved and how long a request is tried, and cannot change a result."""


def iter_mutations(value, path=()):
    """Yield (path, copy of `value` that differs at that path), for each leaf."""
    match value:
        case BaseModel():
            for name in type(value).model_fields:
                for leaf, item in iter_mutations(getattr(value, name), (*path, name)):
                    yield leaf, value.model_copy(update={name: item})
        case _ if is_dataclass(value):
            for field in fields(value):
                for leaf, item in iter_mutations(getattr(value, field.name), (*path, field.name)):
                    yield leaf, replace(value, **{field.name: item})
        case pl.DataFrame():
            yield path, value.vstack(value.clear(1))
        case ImageFile():
            for name in value._fields:
                for leaf, item in iter_mutations(getattr(value, name), (*path, name)):
                    yield leaf, value._replace(**{name: item})
        case dict():
            yield path, value | {"added": []}
            for key in list(value)[:1]:
                yield from (
                    (leaf, value | {key: item}) for leaf, item in iter_mutations(value[key], (*path, key))
                )
        case list() | tuple():
            yield path, type(value)([*value, value[-1] if value else "added"])
            for leaf, item in iter_mutations(value[-1], (*path, -1)) if value else []:
                yield leaf, type(value)([*value[:-1], item])
        case bool():
            yield path, not value
        case int() | float():
            yield path, value + 1
        case str() | None:
            yield path, f"{value}x"
        case _:
            raise TypeError(f"{path} has the unexpected type {type(value)}")


def create_plan(source, **options):
    run = resolve_run(Request(source=str(source), **options))
    return build_plan(replace(run, specs=dict.fromkeys(run.config.models, UNPINNED_SPEC)))


def create_artifacts():
    return defaultdict(lambda: SimpleNamespace(content=defaultdict(str)))


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("method", METHODS)
def test_changing_any_config_field_or_input_changes_the_key(photos, method):
    mutation_count = 0
    for step in create_plan(photos, method=method):
        key = step.compute_key(create_artifacts())
        for path, config in iter_mutations(step.config):
            is_changed = replace(step, config=config).compute_key(create_artifacts()) != key
            assert is_changed != (path[-1] in UNKEYED_FIELDS), (step.name, path)
            mutation_count += 1
        for role, reference in iter_inputs(step.inputs):
            (artifacts := create_artifacts())[reference.step_name].content[reference.output.name] = "changed"
            assert step.compute_key(artifacts) != key, (step.name, role)
        assert replace(step, stage=replace(step.stage, version=0)).compute_key(create_artifacts()) != key
    assert mutation_count > 40


def test_learner_key_follows_class_name_and_version_but_not_module(photos):
    [step] = [step for step in create_plan(photos, method="tip-adapter") if step.name == "train"]

    def compute_key(name, module, version):
        learner_class = type(name, (TipAdapter,), {"__module__": module})
        learner_class.VERSION = version
        return replace(step, config=replace(step.config, train=learner_class())).compute_key(
            create_artifacts()
        )

    key, module, version = step.compute_key(create_artifacts()), TipAdapter.__module__, TipAdapter.VERSION
    assert compute_key("TipAdapter", "moved", version) == key
    assert compute_key("Twin", module, version) != key
    assert compute_key("TipAdapter", module, version + 1) != key


def test_registered_class_names_are_unique():
    classes = {spec.learner_class for spec in METHODS.values() if spec.learner_class}
    classes |= set(map(load_labeler_class, [*LABELERS, "labels.csv"]))
    assert len({registered.__name__ for registered in classes}) == len(classes)
