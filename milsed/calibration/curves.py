"""How the chance that a detection is right rises with its score, and how sure that is.

This is a Bayesian logistic regression on the score's rank. All classes share a smooth curve,
and each departs from it in height and slope as far as its own evidence shows. So a class with
a dozen verdicts learns the shape from the others, and one with hundreds speaks for itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, sparse, special

from milsed.calibration.evidence import Evidence
from milsed.metrics.shares import design_effect, likeness

STEPS = 100  # scores at which a curve is worked out, and a threshold may be put
DIGITS = 6
DRAWS = 2000
# Prior standard deviations, in logits.
HEIGHT, SLOPE, BEND, BENDS = 2.5, 8.0, 4.0, 5
CLASS_SPREADS = (0.75, 1.0, 1.5, 2.5)  # the evidence chooses; a few verdicts can't show less


@dataclass(frozen=True)
class Curves:
    """
    Attributes
    ----------
    steps : (steps,)
        Rising scores, from the lowest that was judged. Each stands for those up to the next.
    ranks : (steps,)
        Their places among the judged scores, from -0.5 to 0.5.
    shared, own
        Posterior draws of the coefficients: (terms, draws), and for each class that has
        evidence, (2, draws).
    """

    steps: np.ndarray
    ranks: np.ndarray
    shared: np.ndarray
    own: dict[int, np.ndarray]
    unseen: np.ndarray  # as `own`, for any other class
    likeness: float

    def step_of(self, scores: np.ndarray) -> np.ndarray:
        """-1 for a score below all that were judged."""
        return np.searchsorted(self.steps, scores, "right") - 1

    def counts(self, scores: np.ndarray) -> np.ndarray:
        """(steps,): how many of these scores each step stands for."""
        return np.bincount(self.step_of(scores) + 1, minlength=len(self.steps) + 1)[1:]

    def chances(self, column: int) -> np.ndarray:
        """(steps, draws)"""
        own = _class_terms(self.ranks) @ self.own.get(column, self.unseen)
        return np.asarray(special.expit(_shared_terms(self.ranks) @ self.shared + own))

    def probabilities(self, column: int) -> list[tuple[float, float]]:
        """Scores and their probabilities, which never fall, and go down to 0 below the evidence."""
        rising = optimize.isotonic_regression(self.chances(column).mean(axis=1)).x
        points = zip(self.steps.tolist(), rising.round(4).tolist(), strict=True)
        return [(0.0, 0.0), *points]


def fit_curves(judged: Evidence, rng: np.random.Generator) -> Curves:
    scores = np.floor(judged.scores * 10**DIGITS) / 10**DIGITS
    steps = np.unique(np.quantile(scores, np.linspace(0, 1, STEPS), method="lower"))
    step = np.searchsorted(steps, scores, "right") - 1
    sizes = np.bincount(step)
    ranks = (np.cumsum(sizes) - sizes / 2) / len(step) - 0.5
    columns, of_class = np.unique(judged.columns, return_inverse=True)
    shared = _shared_terms(ranks[step])
    places = np.repeat(np.arange(len(step)), 2), (2 * of_class[:, None] + [0, 1]).ravel()
    own = sparse.csr_array((_class_terms(ranks[step]).ravel(), places))
    clusters = np.unique(judged.recordings * len(columns) + of_class, return_inverse=True)[1]

    # Against the shared curve alone, since a class's own terms would soak up its few recordings.
    alone = _fit(sparse.csr_array(shared), judged.outcomes, np.ones(len(step)))
    alike = likeness(judged.outcomes - special.expit(shared @ alone.mode), clusters)
    effects = [design_effect(clusters[of_class == at], alike) for at in range(len(columns))]
    weights = 1 / np.array(effects)[of_class]
    fits = {
        spread: _fit(sparse.hstack([shared, spread * own], "csr"), judged.outcomes, weights)
        for spread in (CLASS_SPREADS if len(columns) > 1 else CLASS_SPREADS[:1])
    }
    spread = max(fits, key=lambda each: fits[each].log_evidence)
    common, rest = np.split(fits[spread].draws(rng), [shared.shape[1]])
    by_class = dict(zip(columns.tolist(), spread * rest.reshape(-1, 2, DRAWS), strict=True))
    return Curves(steps, ranks, common, by_class, spread * rng.standard_normal((2, DRAWS)), alike)


def _shared_terms(ranks: np.ndarray) -> np.ndarray:
    knots = np.linspace(-0.5, 0.5, BENDS + 2)[1:-1]
    bends = (np.abs(ranks[:, None] - knots) - (0.25 + knots**2)) / 2  # each with a mean of 0
    return np.column_stack([np.full(len(ranks), HEIGHT), SLOPE * ranks, BEND * bends])


def _class_terms(ranks: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(ranks)), 2 * ranks])


@dataclass(frozen=True)
class _Posterior:
    """Laplace's approximation. `root` is the upper Cholesky factor of the precision matrix."""

    mode: np.ndarray
    root: np.ndarray
    log_evidence: float

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((len(self.mode), DRAWS))
        return np.asarray(self.mode[:, None] + linalg.solve_triangular(self.root, noise))


def _fit(terms: sparse.csr_array, outcomes: np.ndarray, weights: np.ndarray) -> _Posterior:
    """With standard normal priors. scikit-learn's refuses outcomes that are all right."""

    def cost(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = terms @ coefficients
        misfit = weights @ (np.logaddexp(0, logits) - outcomes * logits)
        slope = terms.T @ (weights * (special.expit(logits) - outcomes))
        return misfit + coefficients @ coefficients / 2, slope + coefficients

    best = optimize.minimize(cost, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B")
    chances = special.expit(terms @ best.x)
    curvature = terms.T @ terms.multiply((weights * chances * (1 - chances))[:, None])
    root = linalg.cholesky(curvature.toarray() + np.eye(len(best.x)))
    return _Posterior(best.x, root, -best.fun - np.log(np.diag(root)).sum())
