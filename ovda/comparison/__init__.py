"""Comparisons: a grid of runs, and the tables and plots of their results."""
