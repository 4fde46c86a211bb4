"""Pairing events one to one, within a file and class, under any rule."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from milsed.labels import Event
from milsed.metrics.counts import Counts

COLLAR = 0.2  # seconds between onsets that agree
ROUNDING = 1e-6  # seconds; more than a float's error at the latest time allowed

Pair = tuple[Sequence[Event], Sequence[Event]]  # one file's reference and estimate


class Times(NamedTuple):
    onsets: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets - self.onsets

    def at(self, rows: np.ndarray) -> Times:
        return Times(self.onsets[rows], self.offsets[rows])


class Side(NamedTuple):
    """The events of all files, in the order given."""

    groups: np.ndarray  # file * len(classes) + class
    times: Times

    @classmethod
    def of(cls, files: Sequence[Sequence[Event]], classes: Sequence[str]) -> Side:
        column = {label: index for index, label in enumerate(classes)}
        events = list(chain.from_iterable(files))
        labels = np.fromiter((column[event.label] for event in events), np.int64)
        onsets, offsets = (np.fromiter(map(itemgetter(end), events), float) for end in (0, 1))
        firsts = np.repeat(len(classes) * np.arange(len(files)), list(map(len, files)))
        return cls(firsts + labels, Times(onsets, offsets))


class Sides(NamedTuple):
    """A reference and an estimate, and how many files and classes they have."""

    truth: Side
    guess: Side
    files: int
    classes: int

    @classmethod
    def of(cls, files: Sequence[Pair], classes: Sequence[str]) -> Sides:
        truth, guess = (Side.of([pair[side] for pair in files], classes) for side in (0, 1))
        return cls(truth, guess, len(files), len(classes))


def agreement_graph(
    sides: Sides,
    agree: Callable[[Times, Times], np.ndarray],
    reach: Callable[[Times], np.ndarray | float],
) -> csr_array:
    """Which events could pair. A point agrees with any onset in its collar.

    Parameters
    ----------
    agree
        Whether each reference event may pair with the estimated event beside it.
    reach
        How far from each reference event's onset that of one which agrees can be.

    Returns
    -------
    (reference events, estimated events) bool
        Both in the order given, file after file.
    """
    (truth_groups, truth), (guess_groups, guess) = sides.truth, sides.guess
    # Complex numbers sort by their real part first, so one search serves every file and class.
    order = np.lexsort((guess.onsets, guess_groups))
    starts = (guess_groups + 1j * guess.onsets)[order]
    margin = np.maximum(reach(truth), COLLAR) + ROUNDING
    firsts = np.searchsorted(starts, truth_groups + 1j * (truth.onsets - margin))
    sizes = np.searchsorted(starts, truth_groups + 1j * (truth.onsets + margin)) - firsts
    rows = np.repeat(np.arange(len(sizes)), sizes)
    columns = order[np.arange(len(rows)) + (firsts - np.cumsum(sizes) + sizes)[rows]]

    true, guessed = truth.at(rows), guess.at(columns)
    has_point = (true.lengths == 0) | (guessed.lengths == 0)
    starts_together = np.abs(true.onsets - guessed.onsets) <= COLLAR + ROUNDING
    kept = np.where(has_point, starts_together, agree(true, guessed))
    edges = rows[kept].astype(np.int32), columns[kept].astype(np.int32)
    return csr_array((kept[kept], edges), (len(sizes), len(starts)))


def paired_counts(sides: Sides, graph: csr_array) -> Counts:
    """Count the most pairs that can be made along the edges of an `agreement_graph`."""
    truth, guess = sides.truth.groups, sides.guess.groups
    hits = truth[maximum_bipartite_matching(graph, perm_type="column") >= 0]
    places = [np.divmod(groups, sides.classes) for groups in (hits, truth, guess)]
    return Counts(
        np.column_stack([np.bincount(label, minlength=sides.classes) for _, label in places]),
        np.column_stack([np.bincount(file, minlength=sides.files) for file, _ in places]),
    )
