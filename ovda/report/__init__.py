"""A self-contained HTML report on a run, with a review tool for correcting its labels."""
