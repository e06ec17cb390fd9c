"""Learners on cached features of frozen encoders, and their trainer."""
