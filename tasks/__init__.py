"""Prefect tasks: one for each stage, their retries and artifacts, and Ray."""
