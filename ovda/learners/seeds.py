"""Generators seeded by a key, so that checkpoints need no random state."""

import torch

from ovda.io.hashing import compute_cache_key


def create_generator(*key_parts: object) -> torch.Generator:
    return torch.Generator().manual_seed(int(compute_cache_key(*key_parts)[:15], 16))
