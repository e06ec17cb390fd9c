"""Decoding, colour conversion, transforms and parallel loading."""
