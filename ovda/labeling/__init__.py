"""Pseudo-labelers, and the tensor functions that they share."""
