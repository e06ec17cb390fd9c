"""Common nouns, which serve as negative labels and as suggestions for a missing class."""

from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import polars as pl
from huggingface_hub.constants import HF_ASSETS_CACHE

from ovda.encoders.encoder import Encoder
from ovda.io.hashing import compute_cache_key
from ovda.prompts.templates import DEFAULT_TEMPLATE

WORD_FILE = Path(__file__).with_suffix(".txt")


def encode_vocabulary(encoder: Encoder) -> pl.DataFrame:
    """Return `word`, `prompt` and `names`: the prompt's embedding times the logit scale."""
    words = [word for line in WORD_FILE.read_text().splitlines() for word in line.split(", ")]
    sentences = list(map(DEFAULT_TEMPLATE.format, words))
    # SigLIP2 takes seconds for these, and they depend on no data set, so they are cached beside the models.
    key = compute_cache_key(encoder.weights_digest, encoder.config, sentences)
    cache_path = Path(HF_ASSETS_CACHE, "ovda", f"vocabulary-{key}.npy")
    try:
        embeddings = np.load(cache_path)
    except OSError, ValueError, EOFError:
        embeddings = encoder.text_tower.encode_approximately(sentences).numpy()
        with suppress(OSError):  # the home directory may be read-only
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=cache_path.parent, delete=False) as file:
                np.save(file, embeddings)
            Path(file.name).replace(cache_path)
    return pl.DataFrame({"word": words, "prompt": sentences, "names": encoder.logit_scale * embeddings})
