"""One module for each model family that can be loaded."""
