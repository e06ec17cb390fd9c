"""Writes files at user-chosen paths, without replacing anything that ovda did not write."""
