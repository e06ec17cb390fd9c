"""Resolves a request into frozen values, with every check that needs no model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ovda.datasets.manifest import Manifest, find_manifest_file, get_base_directory, read_manifest
from ovda.encoders.spec import ModelSpec
from ovda.io.filesystems import resolve_location
from ovda.methods import DEFAULT_METHOD
from ovda.pipeline.dataset import Dataset, resolve_dataset
from ovda.pipeline.models import apply_encode_settings, read_pinned_spec
from ovda.pipeline.options import HARDWARE_SETTINGS, flatten_settings
from ovda.pipeline.output_path import resolve_output_path
from ovda.pipeline.request import Request, open_store
from ovda.pipeline.run_config import RunConfig, resolve_run_config
from ovda.store.store import Store


@dataclass(frozen=True)
class ResolvedRun:
    request: Request
    config: RunConfig
    dataset: Dataset
    store: Store
    specs: Mapping[str, ModelSpec]
    """Of the models that the store has pinned. `prepare_models` adds the others."""
    output_path: str | None
    manifest_output_path: str | None
    """The manifest's `out`, if this is a run of the manifest's own method. Only a current run writes it."""
    is_promotable: bool
    """Whether it runs a manifest as written, and so may become the data set's current run."""
    max_changed: float | None


_reusable_run: ContextVar[ResolvedRun | None] = ContextVar("reusable_run", default=None)


def resolve_run(request: Request) -> ResolvedRun:
    """Raises `InputError` for wrong input. It writes at most the digests of image files."""
    if (reusable := _reusable_run.get()) and reusable.request == request:
        return reusable
    store, manifest_file = open_store(request.store), find_manifest_file(request.source, request.root)
    manifest = read_manifest(manifest_file) if manifest_file else Manifest(data=request.source)
    base_directory = get_base_directory(manifest_file)
    config = resolve_run_config(request, manifest, base_directory)
    dataset = resolve_dataset(request, manifest, manifest_file, base_directory, config, store)
    pinned_specs = filter(None, (read_pinned_spec(store, name) for name in config.models))
    has_hardware_settings_only = flatten_settings(request.settings or {}).keys() <= HARDWARE_SETTINGS
    manifest_out = manifest.out if config.options.method == (manifest.method or DEFAULT_METHOD) else None
    return ResolvedRun(
        request=request,
        config=config,
        dataset=dataset,
        store=store,
        specs={spec.name: apply_encode_settings(spec, config.options.encode) for spec in pinned_specs},
        output_path=resolve_output_path(request.out, config.until, dataset.input_files),
        manifest_output_path=resolve_output_path(
            resolve_location(manifest_out, base_directory) if manifest_out else None,
            None,
            dataset.input_files,
        ),
        is_promotable=bool(manifest_file) and request.overrides_nothing and has_hardware_settings_only,
        max_changed=manifest.max_changed,
    )


@contextmanager
def reuse_resolved(run: ResolvedRun) -> Iterator[None]:
    """Let a flow, whose parameters are plain values, take `run` instead of listing the source again."""
    token = _reusable_run.set(run)
    try:
        yield
    finally:
        _reusable_run.reset(token)
