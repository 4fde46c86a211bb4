"""Going through an index a block at a time, and keeping only the best of it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from milsed.backbones.store import Stored


class Stretch(NamedTuple):
    """Rows of one recording's entry."""

    name: str
    start: int
    stop: int


class Block:
    """Stretches end to end, so that short files cost no more than long ones.

    Each has `margin` rows more on both sides, which are zeros beyond its recording's ends.
    """

    def __init__(self, index: Mapping[str, Stored], stretches: list[Stretch], margin: int) -> None:
        self._stretches, self._margin = stretches, margin
        sizes = [stop - start + 2 * margin for _, start, stop in stretches]
        self._edges = np.cumsum([0, *sizes])
        any_entry = index[stretches[0].name]
        self.rows = np.zeros((self._edges[-1], *any_entry.shape[1:]), any_entry.dtype)
        for at, (name, start, stop) in zip(self._edges, stretches, strict=False):
            rows = index[name].read(max(0, start - margin), stop + margin)
            self.rows[at + max(0, margin - start) :][: len(rows)] = rows

    def answers_for(self, places: np.ndarray) -> np.ndarray:
        """Which of these places in `rows` are not in a margin."""
        after = self._edges.searchsorted(places, "right").clip(1, len(self._stretches))
        first, stop = self._edges[after - 1] + self._margin, self._edges[after] - self._margin
        return np.asarray((first <= places) & (places < stop))

    def source(self, place: float) -> tuple[str, float]:
        """The recording of a place in `rows`, and the place in its entry."""
        number = int(self._edges.searchsorted(place, "right")) - 1
        name, start, _ = self._stretches[number]
        return name, float(place - self._edges[number] - self._margin + start)


def in_blocks(stretches: Iterable[Stretch], size: int, margin: int) -> Iterator[list[Stretch]]:
    """Cut and gather stretches into lists of about `size` rows."""
    gathered, rows = [], 0
    for name, first, last in stretches:
        for start in range(first, last, size):
            gathered.append(Stretch(name, start, min(last, start + size)))
            rows += gathered[-1].stop - start + 2 * margin
            if rows >= size:
                yield gathered
                gathered, rows = [], 0
    if gathered:
        yield gathered


class Match(NamedTuple):
    score: float
    name: str
    onset: float
    offset: float


class Best:
    """The `count` best matches so far, of which none is the same sound as a better one."""

    def __init__(self, count: int, *, distinct: bool = True) -> None:
        self.count, self._is_distinct = count, distinct
        self._kept: list[Match] = []
        self.least = 0.0  # a match needs more than this; it only ever rises

    def add(self, matches: Iterable[Match]) -> None:
        self._kept += (match for match in matches if match.score > self.least)
        if len(self._kept) > 2 * self.count:
            self.ranked()

    def ranked(self) -> list[Match]:
        ranked = sorted(self._kept, key=lambda match: (-match.score, *match[1:]))
        self._kept = (_distinct(ranked) if self._is_distinct else ranked)[: self.count]
        if len(self._kept) == self.count:
            self.least = max(self.least, self._kept[-1].score)
        return self._kept


def is_same_sound(onset: float, offset: float, other: Match) -> bool:
    shared = min(offset, other.offset) - max(onset, other.onset)
    return shared > min(offset - onset, other.offset - other.onset) / 4


def _distinct(ranked: list[Match]) -> list[Match]:
    cell = max((match.offset - match.onset for match in ranked), default=0) or 1
    near: dict[tuple[str, int], list[Match]] = {}
    kept = []
    for match in ranked:
        at = int(match.onset / cell)
        others = (m for step in (-1, 0, 1) for m in near.get((match.name, at + step), ()))
        if not any(is_same_sound(match.onset, match.offset, other) for other in others):
            near.setdefault((match.name, at), []).append(match)
            kept.append(match)
    return kept


def tops(curve: np.ndarray, reach: int, least: float) -> np.ndarray:
    """Where it is above `least`, and the first that is highest within `reach` places."""
    places = np.flatnonzero(curve > least)
    padded = np.pad(curve, reach, constant_values=-np.inf)
    for step in range(1, reach + 1):
        heights, at = curve[places], places + reach
        places = places[(heights > padded[at - step]) & (heights >= padded[at + step])]
    return places


def kept_share(wanted: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    """Of a score, given the likenesses to the nearest example and the nearest counter-example.

    It is the ratio of their distances, so that a counter-example that fits only loosely, as
    some always does, takes little.
    """
    distance = np.maximum(1 - wanted, 1e-6)
    return np.asarray(np.clip((1 - unwanted) / distance, 0, 1))
