"""Metrics and diagnostics: the only code that reads true labels."""
