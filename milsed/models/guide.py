"""The guide: a linear head on a backbone's embeddings, which says what a sound is."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from milsed.core.scores import Scores
from milsed.core.storage import atomic_file
from milsed.core.vectors import signed_root, unit
from milsed.recipes.schema import Backbone

TINY = 1e-9


def directions(embeddings: np.ndarray) -> np.ndarray:
    """From (windows, frames, size) to unit vectors."""
    return unit(signed_root(embeddings.mean(axis=1, dtype=np.float32)))


def centred(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return unit(vectors - centre)


@dataclass(frozen=True)
class Guide:
    """
    Attributes
    ----------
    centre : (size,)
    weights : (size, classes)
    bias : (classes,)
    """

    centre: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def read(cls, path: Path) -> Guide:
        with np.load(path) as arrays:
            return cls(**arrays)

    def write(self, path: Path) -> None:
        with atomic_file(path, "wb") as file:
            np.savez(file, **vars(self))

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        """(windows, classes): the log odds that each window holds each class."""
        return np.asarray(centred(directions(embeddings), self.centre) @ self.weights + self.bias)


def guided(scores: Scores, times: np.ndarray, logits: np.ndarray, settings: Backbone) -> Scores:
    """Keep how much sounds in each frame, and share it among the classes as both stages say.

    `logits` are the guide's, for windows that are centred at `times`.
    """
    place = np.interp(scores.centres, times, np.arange(len(times)))
    before, share = place.astype(int), (place % 1).astype(np.float32)[:, None]
    between = (1 - share) * logits[before] + share * logits.take(before + 1, axis=0, mode="clip")
    sounding = scores.values.sum(axis=1, keepdims=True)
    odds = (scores.values / (sounding + TINY)) ** settings.own_say * np.exp(between.clip(-30, 30))
    values = (
        np.minimum(sounding, 1) * odds / (odds.sum(axis=1, keepdims=True) + settings.other_odds)
    )
    return replace(scores, values=values.astype(np.float32), pooled=values.max(axis=0))
