"""The classifier, its heads and its file format: the only inference path."""
