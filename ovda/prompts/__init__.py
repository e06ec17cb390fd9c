"""Prompts for each class, from templates, files and language models."""
