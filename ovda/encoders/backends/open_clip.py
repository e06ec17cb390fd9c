"""Image-text models that open_clip loads: by architecture name, from the hub, or from a directory."""

import json
import os
import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ovda.encoders.backend import Network
from ovda.errors import InputError, format_suggestion, get_first_line
from ovda.images.preprocessing import Preprocessing
from ovda.io.filesystems import resolve_location
from ovda.io.text_files import read_user_text

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch import Tensor

    from ovda.encoders.weights import Weights

HUB_PREFIX = "hf-hub:"
REPOSITORY_PATTERN = r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?"
CONFIG_FILE = "open_clip_config.json"
WEIGHT_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
TOKENIZER_FILES = ("tokenizer_config.json", "special_tokens_map.json", "tokenizer.json")
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth")  # those that open_clip looks for in a directory


class OpenClipBackend:
    has_text_tower = True

    def resolve_name(self, raw_name: str, base_directory: str) -> str | None:
        if raw_name.startswith(HUB_PREFIX):
            if not re.fullmatch(REPOSITORY_PATTERN, raw_name.removeprefix(HUB_PREFIX)):
                raise InputError(f"The model {raw_name!r} names no repository. Write hf-hub:org/repo.")
            return raw_name
        directory = resolve_location(raw_name, base_directory)
        if Path(directory, CONFIG_FILE).is_file():
            return directory
        architecture, *suffix = re.split("([:@])", raw_name, maxsplit=1)
        architecture = architecture.replace("/", "-")  # OpenAI writes ViT-B/32
        return "".join([architecture, *suffix]) if architecture in list_architectures() else None

    def locate_weights(self, name: str, revision: str | None) -> Weights:
        if os.path.isabs(name):
            return _locate_directory(name)
        name, _, named_revision = name.partition("@")
        locate = _locate_repository if name.startswith(HUB_PREFIX) else _locate_release
        return locate(name, revision or named_revision or None)

    def build_network(self, name: str, weights: Weights) -> Network:
        import open_clip

        options = dict(weights.options)
        architecture, tokenizer = options.pop("architecture"), options.pop("tokenizer")
        try:
            module = open_clip.create_model(architecture, require_pretrained=True, **options)
        except Exception as error:  # a wrong config or a damaged file raises many types
            reason = get_first_line(error)
            raise InputError(
                f"open_clip cannot load the model {name} ({weights.files[0]}): {reason}"
            ) from error
        if not hasattr(module, "logit_scale") or not hasattr(module, "visual"):
            raise InputError(f"{name} does not compare images with text. Choose a CLIP-like model.")
        settings = dict(module.visual.preprocess_cfg)
        size = settings.pop("size")
        preprocessing = Preprocessing(size=(size, size) if isinstance(size, int) else size, **settings)
        config = open_clip.get_model_config(architecture)
        if options.get("force_quick_gelu"):
            config["quick_gelu"] = True
        return Network(module, preprocessing, config, partial(_load_tokenizer, name, tokenizer, config))


def find_open_clip_directory() -> Path:
    """Return the package's directory without importing it, which would import torch."""
    package = find_spec("open_clip")
    assert package is not None
    return Path(str(package.origin)).parent


def list_architectures() -> list[str]:
    return sorted(path.stem for path in find_open_clip_directory().glob("model_configs/*.json"))


def _load_tokenizer(name: str, identifier: str, config: dict[str, Any]) -> Callable[[list[str]], Tensor]:
    import open_clip

    from ovda.encoders.weights import fetch_hub_file

    text_config = config.get("text_cfg", {})
    if text_config.get("vocab_size") == 1:
        raise InputError(
            f"The model {name} was exported without its text encoder. Export it with --full-model."
        )
    repository = text_config.get("hf_tokenizer_name", "")
    if os.path.isabs(name) or not repository.startswith("timm/"):
        return open_clip.get_tokenizer(identifier)
    # SigLIP's repositories have no config.json. Given their name, transformers asks the hub for one, which
    # fails offline and behind a mirror; given a directory, it does not.
    revision = None
    for filename in TOKENIZER_FILES:
        directory = fetch_hub_file(name, repository, (filename,), revision).parent
        revision = directory.name
    return open_clip.tokenizer.HFTokenizer(
        str(directory), text_config["context_length"], **text_config.get("tokenizer_kwargs", {})
    )


def _locate_directory(name: str) -> Weights:
    from ovda.encoders.weights import Weights

    files = sorted(file for file in Path(name).glob("*") if file.suffix in WEIGHT_SUFFIXES)
    if not files:
        raise InputError(f"The model directory {name} has no weights. It needs {WEIGHT_FILES[0]}.")
    _reject_remote_code(name, Path(name, CONFIG_FILE))
    return Weights(files, options=dict.fromkeys(["architecture", "tokenizer"], f"local-dir:{name}"))


def _locate_repository(name: str, revision: str | None) -> Weights:
    import open_clip

    from ovda.encoders.weights import Weights, fetch_hub_file

    repository = name.removeprefix(HUB_PREFIX)
    config_file = fetch_hub_file(name, repository, (CONFIG_FILE,), revision)
    _reject_remote_code(name, config_file)
    revision = config_file.parent.name  # the cache stores files in snapshots/COMMIT/
    architecture = f"local-dir:{config_file.parent}"
    text_config = open_clip.get_model_config(architecture).get("text_cfg", {})
    has_hub_tokenizer = "hf_tokenizer_name" in text_config or "tokenizer_type" in text_config
    options = {"architecture": architecture, "tokenizer": name if has_hub_tokenizer else architecture}
    return Weights([fetch_hub_file(name, repository, WEIGHT_FILES, revision)], revision, options)


def _locate_release(name: str, revision: str | None) -> Weights:
    import open_clip

    from ovda.encoders.weights import Weights, fetch_hub_file, translate_download_errors

    architecture, _, tag = name.partition(":")
    release = open_clip.get_pretrained_cfg(architecture, _resolve_tag(architecture, tag))
    if release.get("hf_hub"):
        repository, filename = os.path.split(release["hf_hub"])
        file = fetch_hub_file(name, repository, (filename,) if filename else WEIGHT_FILES, revision)
        revision = file.parent.name
    else:
        with translate_download_errors(name):
            file, revision = Path(open_clip.pretrained.download_pretrained(release)), None
    options = {
        "architecture": architecture,
        "tokenizer": architecture,
        "pretrained": str(file),
        # Under the plain architecture name, open_clip only warns that these weights need QuickGELU.
        "force_quick_gelu": release.get("quick_gelu", False),
        "force_preprocess_cfg": {
            key: release[key] for key in ("mean", "std", "interpolation", "resize_mode")
        },
    }
    return Weights([file], revision, options)


def _reject_remote_code(name: str, config: Path) -> None:
    """Raise `InputError` if `config` sets `trust_remote_code`, which open_clip passes to transformers."""

    def check_fields(fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("trust_remote_code"):
            raise InputError(f"The model {name} sets trust_remote_code to run code, which is not supported.")
        return fields

    try:
        json.loads(read_user_text(str(config), "model config"), object_hook=check_fields)
    except ValueError as error:
        raise InputError(f"{config} is not valid JSON: {error}.") from error


def _resolve_tag(architecture: str, raw_tag: str) -> str:
    import open_clip

    tags = open_clip.list_pretrained_tags_by_model(architecture)
    if not tags:
        raise InputError(f"open_clip has no weights for {architecture}. Give a directory or hf-hub:org/repo.")
    tag = raw_tag or (tags[0] if len(tags) == 1 else "openai")
    if not open_clip.get_pretrained_cfg(architecture, tag):
        choices = format_suggestion(raw_tag, tags)
        raise InputError(f"{architecture} has no weights tagged {tag!r}. Write {architecture}:TAG. {choices}")
    return tag
