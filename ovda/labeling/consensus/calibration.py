"""Temperature scaling without labels."""

import math

from torch import Tensor

CONFIDENCE_SLOPE, STD_SLOPE = 0.7, 1.3
PRIOR_STD, PRIOR_COUNT = 2.0, 2  # a few images show little variance, whatever the text's quality
MIN_LOG_SCALE, MAX_LOG_SCALE, BISECTION_STEPS = -3.0, 0.0, 12


def estimate_accuracy(text_logits: Tensor) -> float:
    """Return a logistic function of the text's mean confidence, and of how much it varies between images.

    Text that is confident but barely varies has a bias for one name rather than knowledge of the classes.
    """
    image_count = len(text_logits)
    variance = (image_count * float(text_logits.var(0, correction=0).mean()) + PRIOR_COUNT * PRIOR_STD**2) / (
        image_count + PRIOR_COUNT
    )
    confidence = text_logits.softmax(1).amax(1).mean()
    log_odds = CONFIDENCE_SLOPE * confidence.logit(eps=1e-4) + STD_SLOPE * math.log(variance) / 2
    return float(log_odds.sigmoid())


def find_logit_scale(logits: Tensor, mean_confidence: float) -> float:
    """Return the factor in (0, 1) at which the top probabilities of `logits` average `mean_confidence`."""
    low, high = MIN_LOG_SCALE, MAX_LOG_SCALE
    for _ in range(BISECTION_STEPS):
        middle = (low + high) / 2
        is_too_confident = (math.exp(middle) * logits).softmax(1).amax(1).mean() > mean_confidence
        low, high = (low, middle) if is_too_confident else (middle, high)
    return math.exp(middle)
