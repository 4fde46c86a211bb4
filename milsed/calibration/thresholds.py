"""The lowest threshold at which each class can be vouched for, or the reason why there is none."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import betaincinv

from milsed.calibration.curves import DRAWS, Curves
from milsed.calibration.evidence import Evidence
from milsed.metrics.shares import TAIL, design_effect

WORST_ODDS = 3.0  # of a mistake at the interval's low end, over the odds that were asked for
FEWEST_RECORDINGS = 3  # with a right detection above the threshold; other classes can't stand in
BORROWED = 5  # detections' worth of all classes' scores, to steady those of a rare class
MOST_UNKNOWN = 0.1  # of a class's detections may score below all verdicts, for a precision
MOST_ASKED = 10_000

Status = Literal["vouched", "too few", "out of reach", "not detected"]


class Finding(NamedTuple):
    """Of one class. Unless it is vouched for, the threshold is the one that it had.

    Attributes
    ----------
    best
        The precision at the threshold where its interval's low end is highest.
    """

    status: Status
    threshold: float
    precision: float = math.nan
    low: float = math.nan
    high: float = math.nan
    best: float = math.nan
    more: int | None = None


def least_precision(wanted: float) -> float:
    """How low the interval of a class that is vouched for may reach."""
    return wanted / (wanted + WORST_ODDS * (1 - wanted))


def find_thresholds(
    evidence: Evidence,
    curves: Curves,
    thresholds: np.ndarray,
    wanted: float,
    rng: np.random.Generator,
) -> list[Finding]:
    everyone, findings = curves.counts(evidence.scores), []
    for column, threshold in enumerate(thresholds.tolist()):
        own = evidence.where(evidence.columns == column)
        if not len(own.scores):
            findings.append(Finding("not detected", threshold))
            continue
        counts = curves.counts(own.scores) + BORROWED * everyone / everyone.sum()
        effect = design_effect(own.recordings, curves.likeness)
        precisions = _precisions(curves.chances(column), counts / effect, rng)
        findings.append(_finding(own, curves, precisions, threshold, wanted))
    return findings


def _precisions(chances: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(steps, draws): the precision from each step up.

    The chances are weighed by all the detections, since the judged ones may have been picked
    by their scores. Those weights are drawn too, as in the Bayesian bootstrap.
    """
    weights = rng.gamma(counts, size=(DRAWS, len(counts))).T + 1e-3 * counts[:, None]  # never 0
    right, made = (np.cumsum(each[::-1], axis=0)[::-1] for each in (weights * chances, weights))
    return np.asarray(right / made)


def _finding(
    own: Evidence, curves: Curves, precisions: np.ndarray, threshold: float, wanted: float
) -> Finding:
    expected, (low, high) = precisions.mean(axis=1), np.quantile(precisions, [TAIL, 1 - TAIL], 1)
    judged = own.judged
    steps, every_step = curves.step_of(judged.scores), np.arange(len(expected))[:, None]
    are_right = (steps >= every_step) & (judged.outcomes == 1)
    recordings = np.array([len(np.unique(judged.recordings[each])) for each in are_right])
    is_sure = (expected >= wanted) & (low >= least_precision(wanted))
    is_sure &= recordings >= FEWEST_RECORDINGS
    is_sure &= (steps <= every_step).any(axis=1)  # verdicts say nothing of lower scores
    if is_sure.any():
        at = is_sure.argmax()
        return Finding("vouched", float(curves.steps[at]), expected[at], low[at], high[at])

    made = curves.step_of(own.scores[own.scores >= threshold])
    at = max(0, *curves.step_of(np.array([threshold])))
    is_known = (made < 0).sum() <= MOST_UNKNOWN * len(made)
    figures = (expected[at], low[at], high[at]) if is_known else (math.nan, math.nan, math.nan)
    as_it_is = Finding("too few", threshold, *figures)
    reached = max(0, curves.step_of(own.scores).max()) + 1
    at = low[:reached].argmax()
    if high[:reached].max() < wanted and len(np.unique(judged.recordings)) >= FEWEST_RECORDINGS:
        return as_it_is._replace(status="out of reach", best=expected[at])
    worth = expected[at] * (1 - expected[at]) / precisions[at].var()
    more = max(_more_needed(expected[at], worth, wanted), FEWEST_RECORDINGS - recordings[at])
    return as_it_is._replace(best=expected[at], more=int(more))


def _more_needed(precision: float, worth: float, wanted: float) -> int:
    """Verdicts to add to `worth` of them, if they hold half as many mistakes as are allowed."""
    more = np.unique(np.geomspace(1, MOST_ASKED, 100).round())
    right = precision * worth + more * (1 + wanted) / 2
    wrong = worth + more - right
    is_enough = right >= wanted * (right + wrong)
    is_enough &= betaincinv(right, wrong, TAIL) >= least_precision(wanted)
    return int(more[is_enough].min(initial=MOST_ASKED))
