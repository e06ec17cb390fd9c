"""Learners: one module for each method, and one trainer for each family of methods."""
