"""Image and text encoders, and their optimised implementations."""
