"""The one definition of a doubtful label, for the summary, the review and exports."""

import polars as pl
import polars.selectors as cs

MIN_CONFIDENCE = 0.7


def build_doubt_expression(min_confidence: float = MIN_CONFIDENCE) -> pl.Expr:
    """Return an expression over a table of predictions."""
    # Some tables lack `fits_no_class` or `known`, and a selector then matches no column.
    return pl.any_horizontal(
        pl.col("confidence") < min_confidence, cs.by_name("fits_no_class", require_all=False)
    ) & ~pl.any_horizontal(pl.lit(False), cs.by_name("known", require_all=False))


IS_DOUBTFUL = build_doubt_expression()
