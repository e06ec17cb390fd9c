"""Exports a run's classifier as a self-contained directory, or its labelled images for other tools."""
