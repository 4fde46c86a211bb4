"""The share of detections that are right, where those of one recording tend to go together.

Twenty calls of one bird are not twenty trials. Their number is cut by Kish's design effect,
which follows from how alike the detections of one recording are.
"""

import numpy as np
from scipy.special import betaincinv

LEVEL = 0.9  # of every interval, so each end is a one-sided bound at 95%
TAIL = (1 - LEVEL) / 2
# A few mistakes can't show how alike they are, so the estimate starts from this, which
# counts for as much as mistakes in this many recordings.
USUAL_LIKENESS, USUAL_WEIGHT = 0.5, 5


def likeness(residuals: np.ndarray, clusters: np.ndarray) -> float:
    """The correlation within clusters, of outcomes less their expected values."""
    sizes, sums, squares = (np.bincount(clusters, w) for w in (None, residuals, residuals**2))
    spread = ((sizes - 1) * squares).sum()
    if not spread:
        return USUAL_LIKENESS
    seen = np.clip((sums**2 - squares).sum() / spread, 0, 1)
    weight = len(np.unique(clusters[(np.abs(residuals) >= 0.5) & (sizes[clusters] > 1)]))
    return float(np.average([seen, USUAL_LIKENESS], weights=[weight, USUAL_WEIGHT]))


def design_effect(clusters: np.ndarray, alike: float) -> float:
    """How many of these outcomes tell as much as one that is independent."""
    return float(1 + alike * (np.bincount(clusters)[clusters].mean() - 1))


def share_interval(is_right: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """Clopper and Pearson's interval at the effective number of outcomes, as in Korn and Graubard.

    Examples
    --------
    >>> all_right = np.ones(30, bool)
    >>> round(share_interval(all_right, np.arange(30))[0], 2)
    0.9
    >>> round(share_interval(all_right, np.arange(30) // 10)[0], 2)
    0.58
    """
    if not len(is_right):
        return 0.0, 1.0
    effect = design_effect(clusters, likeness(is_right - is_right.mean(), clusters))
    right, wrong = is_right.sum() / effect, (~is_right).sum() / effect
    low = betaincinv(right, wrong + 1, TAIL) if right else 0
    high = betaincinv(right + 1, wrong, 1 - TAIL) if wrong else 1
    return float(low), float(high)
