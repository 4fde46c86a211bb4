"""Fitting the guide to a backbone's windows, by ridge regression.

With a few clips to a class, least squares ranks windows better than logistic regression does, and
every fold of its cross-validation costs one more solve.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from milsed.backbones import Embeddings
from milsed.backbones.cache import HOPS_PER_WINDOW
from milsed.core.spans import State
from milsed.data import Dataset
from milsed.data.timeline import Timeline
from milsed.models.guide import Guide, centred, directions

FRAMES_PER_HOP = 10  # of the grid on which spans are laid
FOLDS = 5
PENALTIES = (0.05, 0.2, 0.8, 3.2)


class _Windows(NamedTuple):
    vectors: np.ndarray  # (windows, size)
    states: np.ndarray  # (windows, classes)
    clips: np.ndarray


def fit_guide(dataset: Dataset, embedded: Mapping[str, Embeddings]) -> Guide:
    """`embedded` holds every clip's windows by its path, `HOPS_PER_WINDOW` to a window."""
    vectors, states, clips = _windows(dataset, embedded)
    centre, sizes = vectors.mean(axis=0), np.bincount(clips)[clips]
    ridge = _Ridge(
        centred(vectors, centre), 1 / np.minimum(sizes, HOPS_PER_WINDOW), _folds(dataset, clips)
    )
    targets, is_known = 1.0 * (states >= State.SOMEWHERE), states != State.UNKNOWN
    weights, unseen = ridge.fitted(targets)

    # Only some windows of a long clip hold its tag, and the first fit tells which.
    slope, bias = _to_logits(unseen[is_known], targets[is_known] > 0)
    chances, best = expit(slope * unseen + bias), np.full((len(dataset), targets.shape[1]), 1e-9)
    np.maximum.at(best, clips, chances)
    is_vague = (states == State.SOMEWHERE) & (sizes > 2 * HOPS_PER_WINDOW)[:, None]
    if is_vague.any() or not is_known.all():
        targets = np.select([is_vague, ~is_known], [chances / best[clips], chances], targets)
        weights, unseen = ridge.fitted(targets)
        slope, bias = _to_logits(unseen[is_known], targets[is_known] >= 0.5)
    return Guide(centre, (slope * weights).astype("f4"), np.full(targets.shape[1], bias, "f4"))


def _windows(dataset: Dataset, embedded: Mapping[str, Embeddings]) -> _Windows:
    """Those of which anything is known."""
    columns, parts = {label: n for n, label in enumerate(dataset.classes)}, []
    span = HOPS_PER_WINDOW * FRAMES_PER_HOP
    for clip, path in enumerate(dataset.paths):
        stored, step = embedded[path].stored, embedded[path].hop / FRAMES_PER_HOP
        frames = max(1, round(stored.seconds / step))
        by_frame = Timeline.of(dataset.known(clip), columns, frames, step).states(0, frames)
        firsts = np.minimum(FRAMES_PER_HOP * np.arange(len(stored)), frames - 1)
        most, least = (
            extreme(by_frame, span, axis=0, mode="nearest", origin=-(span // 2))[firsts]
            for extreme in (ndimage.maximum_filter1d, ndimage.minimum_filter1d)
        )
        states = np.where(most >= State.SOMEWHERE, most, least)
        rows = np.flatnonzero((states != State.UNKNOWN).any(axis=1))
        parts.append((directions(stored.read()[rows]), states[rows], np.full(len(rows), clip)))
    return _Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _folds(dataset: Dataset, clips: np.ndarray) -> np.ndarray:
    """By group; or where those are few, by stretches of time."""
    groups = np.unique(dataset.groups, return_inverse=True)[1]
    if groups.max() >= 2 * FOLDS:
        return np.asarray(groups[clips] % FOLDS)
    return np.arange(len(clips)) * 2 * FOLDS // len(clips) % FOLDS


class _Ridge:
    def __init__(self, vectors: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self._vectors, self._weights = vectors, weights.astype(np.float32)[:, None]
        self._rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        self._grams = [self._sum(rows, vectors) for rows in self._rows]

    def _sum(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.asarray((self._vectors[rows] * self._weights[rows]).T @ values[rows], float)

    def fitted(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights from all windows; and for each window, what the other folds make of it."""
        targets = (targets - targets.mean(axis=0)).astype(np.float32)
        moments = [self._sum(rows, targets) for rows in self._rows]
        gram, moment = np.sum(self._grams, axis=0), np.sum(moments, axis=0)
        identity = np.eye(len(gram))

        def unseen(penalty: float) -> np.ndarray:
            values = np.zeros_like(targets)
            for rows, its_gram, its_moment in zip(self._rows, self._grams, moments, strict=True):
                weights = np.linalg.solve(gram - its_gram + penalty * identity, moment - its_moment)
                values[rows] = self._vectors[rows] @ weights.astype(np.float32)
            return values

        tried = ((penalty, unseen(penalty)) for penalty in PENALTIES)
        penalty, values = min(tried, key=lambda t: (self._weights * (t[1] - targets) ** 2).sum())
        return np.linalg.solve(gram + penalty * identity, moment), values


def _to_logits(values: np.ndarray, is_present: np.ndarray) -> tuple[float, float]:
    """The slope and bias that make log odds of them. All classes share these, having few clips."""
    if is_present.all() or not is_present.any():
        return 0.0, 0.0
    line = LogisticRegression(alpha=0.01).fit(values[:, None], is_present)
    return max(0.0, float(line.coef_[0, 0])), float(line.intercept_[0])
