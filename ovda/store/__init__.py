"""Content keys, completion records and feature parts, on any fsspec file system."""
