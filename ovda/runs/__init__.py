"""Executing a plan, and the records, queries, promotion and garbage collection of runs."""
