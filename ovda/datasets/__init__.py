"""Manifests, sources, archives, shards, splits, class names and label files."""
