"""Learners that fine-tune the image encoder on its own pseudo-labels, and their trainer."""
